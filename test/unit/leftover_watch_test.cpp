#include "call/leftover_watch.hpp"

#include "support/checks.hpp"

namespace asio_rdma::detail::calls {

TEST_CASE("leftovers are parked after a second without progress") {
  const Clock::time_point start(std::chrono::hours(1));
  LeftoverWatch watch;
  Clock::time_point now = start;
  for (watch.look(now, 7); !watch.is_parked(); watch.look(now, 7)) now = watch.next_look();
  CHECK(now - start == std::chrono::seconds(1));
}

TEST_CASE("this end's own pause parks no leftovers, and nor does slow progress") {
  LeftoverWatch watch;
  Clock::time_point now(std::chrono::hours(1));
  for (std::uint64_t count = 0; count < 20; ++count) {
    watch.look(now += std::chrono::seconds(10), count / 3);
    CHECK_FALSE(watch.is_parked());
  }
}

}  // namespace asio_rdma::detail::calls
