#include "support/checks.hpp"
#include "verbs/sigpipe_guard.hpp"

namespace asio_rdma::test {

TEST_CASE("a SIGPIPE within the guard is dropped, and errno and later signals are left alone") {
  static volatile std::sig_atomic_t signals = 0;
  const auto earlier = std::signal(SIGPIPE, [](int) { signals = signals + 1; });
  {
    const verbs::SigpipeGuard guard(true);
    REQUIRE(std::raise(SIGPIPE) == 0);
    errno = EPIPE;
  }
  CHECK(errno == EPIPE);
  CHECK(signals == 0);
  REQUIRE(std::raise(SIGPIPE) == 0);
  CHECK(signals == 1);
  static_cast<void>(std::signal(SIGPIPE, earlier));
}

}  // namespace asio_rdma::test
