// A program on standalone Asio, which includes no Boost: an echo between two streams.

#include <asio/read.hpp>
#include <asio/write.hpp>
#include <asio_rdma/tcp.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("arguments: ADDRESS");
  using tcp = asio_rdma::tcp;
  asio::io_context context;
  tcp::acceptor acceptor(context, {asio::ip::make_address(argv[1]), 0});
  tcp::socket client(context);
  client.connect(acceptor.local_endpoint());
  tcp::socket server = acceptor.accept();

  std::string text = "there";
  asio::async_write(client, asio::buffer(text),
                    [&](std::error_code, std::size_t) { client.close(); });
  std::string heard;
  asio::async_read(server, asio::dynamic_buffer(heard), [&](std::error_code error, std::size_t) {
    if (error != asio::error::eof) throw std::system_error(error);
  });
  context.run();
  std::cout << heard << " by " << (server.uses_rdma() ? "RDMA" : "TCP") << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
