// Puts files into a block store and prints their names, or writes the named blocks to its output.

#include <asio_rdma/asio_rdma.hpp>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace asio = boost::asio;

struct Request {
  std::string word, head, body, output{};
};

std::string contents_of(const char* path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  if (std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) return bytes;
  throw std::runtime_error(std::string("cannot read ") + path);
}

std::string text_of(asio::const_buffer bytes) {
  return {static_cast<const char*>(bytes.data()), bytes.size()};
}

int main(int argc, char** argv) try {
  const std::string_view verb = argc > 4 ? argv[3] : "";
  if (verb != "put" && verb != "get") {
    throw std::invalid_argument("arguments: HOST PORT put FILE..., or HOST PORT get NAME...");
  }
  std::vector<Request> requests;
  for (const char* word : std::span(argv + 4, argv + argc)) {
    requests.push_back(verb == "put" ? Request{word, "P", contents_of(word)}
                                     : Request{word, 'G' + std::string(word), ""});
  }
  asio::io_context context;
  asio_rdma::MessageSocket socket(context);
  socket.connect(argv[1], argv[2]);
  asio_rdma::CallSocket store(std::move(socket));
  int status = 0;
  for (Request& each : requests) {
    const auto note = [&](asio_rdma::error_code error, const asio_rdma::Reply& reply) {
      const std::string reason = error ? error.message() : text_of(reply.head());
      if (reason.empty()) each.output = text_of(reply.body()) + (verb == "put" ? "\n" : "");
      if (!reason.empty()) std::cerr << each.word << ": " << reason << '\n', status = 1;
    };
    store.async_call(asio::buffer(each.head), {.body = asio::buffer(each.body)}, note);
  }
  context.run();
  for (const Request& each : requests) std::cout << each.output;
  return std::cout.flush() ? status : throw std::runtime_error("cannot write the output");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
