// An echo server with coroutines.

#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <iostream>

namespace asio = boost::asio;

// Ends by an exception when the client leaves.
asio::awaitable<void> echo(asio_rdma::Connection connection) {
  for (;;) {
    const asio_rdma::Message message = co_await connection.async_receive_message();
    co_await connection.async_send(message.data());
  }
}

asio::awaitable<void> serve(asio_rdma::Acceptor acceptor) {
  std::cout << "listening on " << acceptor.local_endpoint() << std::endl;
  while (acceptor.is_open()) {
    auto [error, connection] = co_await acceptor.async_accept(asio::as_tuple(asio::deferred));
    if (error) std::cerr << error.message() << '\n';
    if (!error) co_spawn(acceptor.get_executor(), echo(std::move(connection)), asio::detached);
  }
}

int main(int argc, char** argv) try {
  const asio_rdma::Endpoint everywhere(
      asio::ip::tcp::v4(), static_cast<std::uint16_t>(argc > 1 ? std::stoi(argv[1]) : 7471));
  asio::io_context context;
  co_spawn(context, serve(asio_rdma::Acceptor(context, everywhere)), asio::detached);
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
