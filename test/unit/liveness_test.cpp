#include "transfer/liveness.hpp"

#include <random>

#include "support/checks.hpp"

namespace asio_rdma::detail {
namespace {

using namespace std::chrono_literals;

const Clock::time_point origin{100s};

/// Checks whenever it is asked to, with nothing changing, until there is a verdict.
std::pair<Liveness::Verdict, Clock::duration> first_verdict(Liveness& liveness,
                                                            const Liveness::Activity& activity,
                                                            Clock::time_point now = origin) {
  for (;;) {
    now = liveness.next_check(now);
    if (now == never) return {Liveness::Verdict::fine, Clock::duration::max()};
    const Liveness::Verdict verdict = liveness.check(now, activity);
    if (verdict != Liveness::Verdict::fine) return {verdict, now - origin};
  }
}

}  // namespace

TEST_CASE("a silent peer is probed once a period, and a lively one never") {
  Liveness liveness(30s, 10s, origin);
  CHECK((first_verdict(liveness, {}) == std::pair{Liveness::Verdict::probe, Clock::duration(10s)}));
  for (std::uint64_t period = 2; period < 10; ++period) {
    CHECK(liveness.check(origin + period * 10s, {.signs_of_life = period}) ==
          Liveness::Verdict::fine);
  }
}

TEST_CASE("early probes thin out, and end once the peer is heard") {
  Liveness liveness(0s, 10s, origin);
  liveness.probe_early();
  for (const Clock::duration time : {1ms, 3ms, 7ms, 15ms}) {
    CHECK((first_verdict(liveness, {}) == std::pair{Liveness::Verdict::probe, time}));
  }
  CHECK(liveness.check(origin + 31ms, {.signs_of_life = 1}) == Liveness::Verdict::fine);
  CHECK(liveness.next_check(origin + 31ms) == origin + 10'031ms);
}

TEST_CASE("without a keepalive, there are no early probes") {
  Liveness liveness(0s, 0s, origin);
  liveness.probe_early();
  CHECK(liveness.next_check(origin) == never);
}

TEST_CASE("zero switches each deadline off, and a huge one does not overflow") {
  for (const auto limit : {Clock::duration::zero(), Clock::duration::max()}) {
    Liveness liveness(limit, limit, origin);
    CHECK(liveness.next_check(origin) == never);
    liveness.watch_requests(origin, {.requests_in_flight = true});
    CHECK(liveness.check(origin + 1000h, {.requests_in_flight = true}) == Liveness::Verdict::fine);
  }
}

TEST_CASE("without send_timeout a probe still has three periods") {
  const Liveness::Activity probing{.requests_in_flight = true, .probe_in_flight = true};
  Liveness liveness(0s, 10s, origin);
  liveness.watch_requests(origin, probing);
  CHECK((first_verdict(liveness, probing) ==
         std::pair{Liveness::Verdict::stalled, Clock::duration(30s)}));
}

TEST_CASE("completions are no progress while the path is stuck, and a moving path is") {
  Liveness liveness(8s, 0s, origin);
  liveness.watch_requests(origin, {});
  Liveness::Activity activity{.requests_in_flight = true, .path = Liveness::Path::moving};
  CHECK(liveness.check(origin + 20s, activity) == Liveness::Verdict::fine);
  activity.path = Liveness::Path::stuck;
  ++activity.requests_retired;
  CHECK(liveness.check(origin + 27s, activity) == Liveness::Verdict::fine);
  ++activity.requests_retired;
  CHECK(liveness.check(origin + 28s, activity) == Liveness::Verdict::stalled);
}

TEST_CASE("a stall is reported never before send_timeout, and at most an eighth late") {
  std::mt19937 random(3);
  for (int round = 0; round < 500; ++round) {
    Liveness liveness(8s, 0s, origin);
    Liveness::Activity activity{.requests_in_flight = true};
    liveness.watch_requests(origin, activity);
    Clock::time_point progress = origin;
    Clock::time_point check = origin;
    for (auto completions = random() % 10; completions > 0; --completions) {
      progress += std::chrono::milliseconds(random() % 7999);
      while (liveness.next_check(check) < progress) {
        check = liveness.next_check(check);
        REQUIRE(liveness.check(check, activity) == Liveness::Verdict::fine);
      }
      ++activity.requests_retired;
    }
    const auto [verdict, time] = first_verdict(liveness, activity, check);
    REQUIRE(verdict == Liveness::Verdict::stalled);
    REQUIRE(origin + time >= progress + 8s);
    REQUIRE(origin + time <= progress + 9s);
  }
}

}  // namespace asio_rdma::detail
