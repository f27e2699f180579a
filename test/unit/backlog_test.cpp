#include "setup/backlog.hpp"

#include <deque>
#include <random>

#include "support/checks.hpp"

namespace asio_rdma::detail {
namespace {

using namespace std::chrono_literals;
using Step = Backlog::Step;

constexpr Clock::time_point start_of_test = Clock::time_point(1h);

Backlog backlog_of(std::size_t handshakes) { return {{.max_handshakes = handshakes}, 1, SIZE_MAX}; }

}  // namespace

TEST_CASE("the backlog's bound is the least of its count, its memory and half the locked limit") {
  CHECK(Backlog({}, 400 << 10, SIZE_MAX).capacity() == 512);
  CHECK(Backlog({}, 0, SIZE_MAX).capacity() == 512);
  CHECK(Backlog({.max_pinned_bytes = 1 << 20}, 400 << 10, SIZE_MAX).capacity() == 2);
  CHECK(Backlog({}, 400 << 10, 8 << 20).capacity() == 10);
  CHECK(Backlog({}, 400 << 10, 0).capacity() == 1);
}

TEST_CASE("one accept lets handshakes overlap, unless the program looks at requests itself") {
  Backlog backlog = backlog_of(8);
  Backlog::Load load{.waiting_requests = 5, .handshakes = 1, .oldest_began = start_of_test};
  CHECK(backlog.decide(load, start_of_test).step == Step::wait);
  load.accepts = 1;
  CHECK(backlog.decide(load, start_of_test).step == Step::begin_oldest);

  load.program_takes_requests = true;
  const Backlog::Decision held_back = backlog.decide(load, start_of_test);
  CHECK(held_back.step == Step::wait);
  CHECK(held_back.ask_again == start_of_test + 200ms);
  CHECK(backlog.decide(load, held_back.ask_again).step == Step::begin_newest);
  CHECK(backlog.decide(load, held_back.ask_again).step == Step::begin_oldest);
}

TEST_CASE("a full backlog gives up its oldest client only once nothing has moved for 500 ms") {
  Backlog backlog = backlog_of(2);
  Backlog::Load load{.accepts = 1, .waiting_requests = 3, .handshakes = 2};
  load.oldest_began = start_of_test;
  backlog.note_handshake_ended(start_of_test + 400ms);
  CHECK(backlog.decide(load, start_of_test + 600ms).ask_again == start_of_test + 900ms);
  CHECK(backlog.decide(load, start_of_test + 900ms).step == Step::evict_oldest);
  load.handshakes = 1;
  CHECK(backlog.decide(load, start_of_test + 900ms).step == Step::begin_newest);

  // An established connection is never given up.
  load = {.accepts = 1, .waiting_requests = 3, .connections = 2};
  CHECK(backlog.decide(load, start_of_test + 1h).step == Step::wait);
}

TEST_CASE("a full backlog gives up at once a client that a much later one has overtaken") {
  Backlog backlog = backlog_of(2);
  Backlog::Load load{.accepts = 1, .waiting_requests = 3, .handshakes = 2};
  load.oldest_began = start_of_test;
  backlog.note_handshake_ended(start_of_test + 600ms);
  backlog.note_established(start_of_test + 499ms);
  CHECK(backlog.decide(load, start_of_test + 600ms).step == Step::wait);
  backlog.note_established(start_of_test + 500ms);
  CHECK(backlog.decide(load, start_of_test + 600ms).step == Step::evict_oldest);
}

TEST_CASE("with any mix of clients the bound holds, and every healthy client gets through") {
  struct Client {
    bool stalls;
    Clock::time_point began{};
  };
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    Backlog backlog = backlog_of(1 + random() % 8);
    std::deque<Client> waiting;
    std::deque<Client> under_way;
    std::size_t healthy = 0;
    Clock::time_point now = start_of_test;
    for (int tick = 0; tick < 100 || healthy != 0; ++tick, now += 50ms) {
      REQUIRE_MESSAGE(tick < 2000, "seed ", seed);
      if (tick < 100 && random() % 2 == 0) {
        waiting.push_back({random() % 3 == 0});
        healthy += waiting.back().stalls ? 0U : 1U;
      }
      const std::size_t answered = std::erase_if(
          under_way, [&](const Client& each) { return !each.stalls && now >= each.began + 100ms; });
      healthy -= answered;
      if (answered != 0) backlog.note_handshake_ended(now);

      for (Step step{}; true;) {
        step = backlog
                   .decide({.accepts = 1,
                            .waiting_requests = waiting.size(),
                            .handshakes = under_way.size(),
                            .oldest_began = under_way.empty() ? never : under_way.front().began},
                           now)
                   .step;
        if (step == Step::wait) break;
        if (step == Step::evict_oldest) {
          REQUIRE_MESSAGE(under_way.front().stalls, "seed ", seed);
          under_way.pop_front();
          continue;
        }
        const auto chosen = step == Step::begin_oldest ? waiting.begin() : waiting.end() - 1;
        under_way.push_back({chosen->stalls, now});
        waiting.erase(chosen);
        REQUIRE_MESSAGE(under_way.size() <= backlog.capacity(), "seed ", seed);
      }
    }
  }
}

}  // namespace asio_rdma::detail
