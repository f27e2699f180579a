// Hundreds of sockets on an adapter whose queues count against the locked-memory limit.

#include "support/crowd.hpp"

namespace asio_rdma::test {
namespace {

template <class Socket>
void check_crowd_on_mlx5(std::size_t count, std::size_t idle_size) {
  // Asking opens the device, which the new process must leave to the crowd.
  const bool is_new = std::getenv("TEST_ALONE") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  if (!is_new && transport_lacks("mlx5")) return;
  if (!in_new_process_with("TEST_ALONE", "RDMA_LIKE=mlx5")) return;
  check_crowd_fits<Socket>(count, idle_size);
}

}  // namespace

TEST_CASE("on mlx5 an ordinary user's server holds 250 streams" * doctest::timeout(600)) {
  check_crowd_on_mlx5<Stream>(250, 24 << 10);
}

TEST_CASE("on mlx5 an ordinary user's server holds 200 message sockets" * doctest::timeout(600)) {
  check_crowd_on_mlx5<MessageSocket>(200, 32 << 10);
}

}  // namespace asio_rdma::test
