// Checks the library's version, and that an operation completes in the user's io_context.

#include <asio_rdma/asio_rdma.hpp>
#include <iostream>

int main(int argc, char** argv) {
  std::cout << "asio_rdma " << asio_rdma::version() << '\n';
  if (argc != 2 || asio_rdma::version() != argv[1]) return 1;

  asio_rdma::asio::io_context context;
  asio_rdma::Connector connector(context);
  bool failed = false;
  // No such port exists, so this fails with a device and without one.
  connector.async_connect("127.0.0.1", "no such port",
                          [&](asio_rdma::error_code error, const asio_rdma::Connection&) {
                            std::cout << "as expected: " << error.message() << '\n';
                            failed = static_cast<bool>(error);
                          });
  context.run();
  return failed ? 0 : 1;
}
