// Puts files into a block store and prints their names, or writes the named blocks to its output.

#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace asio = boost::asio;

std::string put_request(const char* path) {
  std::string request(1 + std::filesystem::file_size(path), 'P');
  std::ifstream file(path, std::ios::binary);
  if (file.read(&request[1], std::ssize(request) - 1)) return request;
  throw std::runtime_error(std::string("cannot read ") + path);
}

asio::awaitable<void> ask(const char* host, const char* port, std::span<std::string> requests) {
  asio_rdma::MessageSocket socket(co_await asio::this_coro::executor);
  co_await socket.async_connect(host, port);

  // All requests are in flight at once, and the replies come in their order.
  for (const auto& request : requests) socket.async_send(asio::buffer(request), asio::detached);
  for (const auto& request : requests) {
    const asio_rdma::Message reply = co_await socket.async_receive_message();
    const std::string_view text(static_cast<char*>(reply.data().data()), reply.data().size());
    if (!text.starts_with('+')) throw std::runtime_error(std::string(text.substr(1)));
    std::cout << text.substr(1) << (request[0] == 'P' ? "\n" : "") << std::flush;
  }
  co_await socket.async_close();
}

int main(int argc, char** argv) try {
  const std::string_view verb = argc > 4 ? argv[3] : "";
  if (verb != "put" && verb != "get") {
    throw std::invalid_argument("arguments: HOST PORT put FILE..., or HOST PORT get NAME...");
  }
  std::vector<std::string> requests;
  for (const char* word : std::span(argv + 4, argv + argc)) {
    requests.push_back(verb == "put" ? put_request(word) : 'G' + std::string(word));
  }
  asio::io_context context;
  co_spawn(context, ask(argv[1], argv[2], requests), [](const std::exception_ptr& failure) {
    if (failure) std::rethrow_exception(failure);
  });
  context.run();
  if (!std::cout) throw std::runtime_error("cannot write the output");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
