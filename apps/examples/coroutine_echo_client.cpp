// Sends a text to an echo server and checks the answer, with a coroutine.

#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <iostream>

namespace asio = boost::asio;

asio::awaitable<void> ask(std::string host, std::string port, std::string text) {
  asio_rdma::Connector connector(co_await asio::this_coro::executor);
  asio_rdma::Connection connection = co_await connector.async_connect(host, port);

  co_await connection.async_send(asio::buffer(text));
  const asio_rdma::Message message = co_await connection.async_receive_message();
  co_await connection.async_disconnect();

  const std::string_view answer(static_cast<char*>(message.data().data()), message.data().size());
  if (answer != text) throw std::runtime_error("the echo differs");
  std::cout << answer << '\n';
}

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("arguments: HOST PORT TEXT");
  asio::io_context context;
  co_spawn(context, ask(argv[1], argv[2], argv[3]), [](const std::exception_ptr& failure) {
    if (failure) std::rethrow_exception(failure);
  });
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
