// Sends a text to an echo server and checks the answer, with callbacks.

#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/io_context.hpp>
#include <iostream>

namespace asio = boost::asio;
using asio_rdma::Connection, asio_rdma::error_code;

void check(error_code error) {
  if (error) throw std::runtime_error(error.message());
}

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("arguments: HOST PORT TEXT");
  const std::string text = argv[3];
  std::string answer(text.size(), '\0');

  asio::io_context context;
  asio_rdma::Connector connector(context);
  Connection connection;
  connector.async_connect(argv[1], argv[2], [&](error_code error, Connection connected) {
    check(error);
    connection = std::move(connected);
    connection.async_send(asio::buffer(text), [](error_code sent, std::size_t) { check(sent); });
    connection.async_receive(asio::buffer(answer), [&](error_code received, std::size_t size) {
      check(received);
      answer.resize(size);
      connection.async_disconnect(check);
    });
  });
  context.run();

  if (answer != text) throw std::runtime_error("the echo differs");
  std::cout << answer << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
