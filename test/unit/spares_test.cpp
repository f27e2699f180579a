#include "engine/spares.hpp"

#include <future>

#include "support/checks.hpp"
#include "verbs/blocking_pool.hpp"

namespace asio_rdma::detail {
namespace {

using namespace std::chrono_literals;

/// Gives `spares` the only reference to an object. The result tells when that was destroyed.
std::future<Clock::time_point> keep_one(Spares& spares) {
  auto end = std::make_shared<std::promise<Clock::time_point>>();
  spares.keep({end.get(), [end](const void*) { end->set_value(Clock::now()); }});
  return end->get_future();
}

bool has_come(const std::future<Clock::time_point>& end) {
  return end.wait_for(0s) == std::future_status::ready;
}

}  // namespace

TEST_CASE("each spare is dropped once its own time is over, with no context running") {
  const auto spares = std::make_shared<Spares>(5ms);
  for (int round = 0; round < 3; ++round) {
    const Clock::time_point start = Clock::now();
    auto first = keep_one(*spares);
    auto second = keep_one(*spares);
    CHECK(first.get() - start >= 5ms);
    CHECK(second.get() - start >= 5ms);
  }
}

TEST_CASE("closing drops the spares at once, and later ones are not kept") {
  const auto spares = std::make_shared<Spares>(1h);
  const auto kept = keep_one(*spares);
  CHECK_FALSE(has_come(kept));
  spares->close();
  CHECK(has_come(kept));
  CHECK(has_come(keep_one(*spares)));
}

TEST_CASE("an object that is kept again and again is held once") {
  const auto spares = std::make_shared<Spares>(1h);
  const auto object = std::make_shared<int>();
  for (int count = 0; count < 100; ++count) spares->keep(object);
  CHECK(object.use_count() == 2);
  spares->close();
}

TEST_CASE("more contexts than the pool has threads for all lose their spares") {
  std::vector<std::future<Clock::time_point>> ends;
  const Clock::time_point start = Clock::now();
  ends.reserve(3 * verbs::BlockingPool::threads_for_one_peer);
  while (ends.size() < ends.capacity()) ends.push_back(keep_one(*std::make_shared<Spares>(5ms)));
  for (auto& end : ends) CHECK(end.get() - start >= 5ms);
}

}  // namespace asio_rdma::detail
