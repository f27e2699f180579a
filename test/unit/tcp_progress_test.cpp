#include "soft_iwarp/tcp_progress.hpp"
#include "support/checks.hpp"

namespace asio_rdma::detail {

TEST_CASE("only an acknowledgement shows that a TCP socket's path is open") {
  using Path = Liveness::Path;
  TcpProgress progress;
  CHECK(progress.path({.unacknowledged = 0, .acknowledged = 100}) == Path::unknown);
  CHECK(progress.path({.unacknowledged = 20, .acknowledged = 100}) == Path::stuck);
  CHECK(progress.path({.unacknowledged = 40, .acknowledged = 100}) == Path::stuck);
  CHECK(progress.path({.unacknowledged = 40, .acknowledged = 101, .unanswered_retries = 1}) ==
        Path::moving);
}

TEST_CASE(
    "a TCP socket has delivered once its earlier bytes are acknowledged, however busy it is") {
  TcpProgress progress;
  CHECK_FALSE(progress.has_delivered({.unacknowledged = 50, .acknowledged = 100}));
  CHECK_FALSE(progress.has_delivered({.unacknowledged = 900, .acknowledged = 149}));
  CHECK(progress.has_delivered({.unacknowledged = 900, .acknowledged = 150}));
  progress.begin_delivery();
  CHECK_FALSE(progress.has_delivered({.unacknowledged = 900, .acknowledged = 150}));
  CHECK(progress.has_delivered({.unacknowledged = 0}));
}

}  // namespace asio_rdma::detail
