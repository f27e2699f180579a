// An echo server with callbacks.

#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/io_context.hpp>
#include <iostream>
#include <memory>

namespace asio = boost::asio;
using asio_rdma::Connection, asio_rdma::error_code, asio_rdma::Message;

void echo(const std::shared_ptr<Connection>& connection) {
  connection->async_receive_message([connection](error_code error, Message message) {
    if (error) return;
    // The handler keeps the message, and so its bytes, until they are sent.
    const asio::const_buffer bytes = message.data();
    connection->async_send(bytes,
                           [connection, kept = std::move(message)](error_code result, std::size_t) {
                             if (!result) echo(connection);
                           });
  });
}

void accept_next(asio_rdma::Acceptor& acceptor) {
  acceptor.async_accept([&acceptor](error_code error, Connection connection) {
    if (error) std::cerr << error.message() << '\n';
    if (!error) echo(std::make_shared<Connection>(std::move(connection)));
    if (acceptor.is_open()) accept_next(acceptor);
  });
}

int main(int argc, char** argv) try {
  const auto port = static_cast<std::uint16_t>(argc > 1 ? std::stoi(argv[1]) : 7471);
  asio::io_context context;
  asio_rdma::Acceptor acceptor(context, {asio::ip::tcp::v4(), port});
  std::cout << "listening on " << acceptor.local_endpoint() << std::endl;
  accept_next(acceptor);
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
