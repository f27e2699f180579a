// Echoes one stream. A loop through rdma_cat would take several threads' turns for each message.
//
//   stream_echo listen|connect ADDRESS PORT

#include <array>
#include <asio_rdma/stream_acceptor.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <iostream>
#include <optional>

namespace {

namespace asio = boost::asio;
using asio_rdma::error_code;

void require(error_code error) {
  if (error) throw boost::system::system_error(error);
}

void echo(asio_rdma::Stream& stream, asio::mutable_buffer buffer) {
  stream.async_read_some(buffer, [&stream, buffer](error_code error, std::size_t size) {
    if (error == asio::error::eof) return stream.async_close(&require);
    require(error);
    asio::async_write(stream, asio::buffer(buffer, size),
                      [&stream, buffer](error_code failure, std::size_t) {
                        require(failure);
                        echo(stream, buffer);
                      });
  });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("arguments: listen|connect ADDRESS PORT");
  const asio_rdma::Endpoint endpoint(asio::ip::make_address(argv[2]),
                                     static_cast<std::uint16_t>(std::stoi(argv[3])));
  std::array<char, 4096> buffer{};
  asio::io_context context;
  asio_rdma::Stream stream(context);
  std::optional<asio_rdma::StreamAcceptor> acceptor;
  const auto begin = [&](error_code error) {
    require(error);
    std::cerr << "connected to " << stream.remote_endpoint() << '\n';
    echo(stream, asio::buffer(buffer));
  };
  if (std::string_view(argv[1]) == "listen") {
    acceptor.emplace(context, endpoint);
    std::cerr << "listening on " << acceptor->local_endpoint() << '\n';
    acceptor->async_accept(stream, begin);
  } else {
    stream.async_connect(endpoint, begin);
  }
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
