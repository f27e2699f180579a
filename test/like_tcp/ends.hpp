#pragma once

// Each case of this folder runs on Asio's own TCP and on ours, and expects the same of both.

#include <asio_rdma/tcp.hpp>
#include <thread>

#include "support/bed.hpp"

#include ASIO_RDMA_ASIO(connect.hpp)

TYPE_TO_STRING(asio_rdma::asio::ip::tcp);
TYPE_TO_STRING(asio_rdma::tcp);

#define LIKE_TCP(name) TEST_CASE_TEMPLATE(name, Tcp, asio_rdma::asio::ip::tcp, asio_rdma::tcp)

namespace asio_rdma::test {

using asio::async_connect;
using asio::connect;
using asio_rdma::async_connect;
using asio_rdma::connect;

/// A listening acceptor and a client that is yet to connect. Nobody runs the context.
template <class Tcp>
struct Listening : Bed {
  using Socket = typename Tcp::socket;

  /// A port of this machine where nobody listens. TCP picks it: rdma_cm might pick one that an
  /// earlier TCP connection still holds.
  Endpoint closed_port() {
    for (;;) {
      Endpoint port = asio::ip::tcp::socket(io, any_port).local_endpoint();
      if (port != address) return port;
    }
  }

  const Endpoint any_port{rdma_address(), 0};
  typename Tcp::acceptor acceptor{io, any_port};
  const Endpoint address = acceptor.local_endpoint();
  Socket client{io};
};

template <class Tcp>
struct Ends : Listening<Tcp> {
  Ends() {
    this->client.connect(this->address);
    this->acceptor.accept(server);
  }

  typename Tcp::socket server{this->io};
};

template <class Socket>
std::string read_text(Socket& socket, std::size_t size) {
  std::string text(size, '\0');
  asio::read(socket, asio::buffer(text));
  return text;
}

template <class Socket>
void check_carries(Socket& from, Socket& to) {
  asio::write(from, asio::buffer("text", 4));
  CHECK(read_text(to, 4) == "text");
}

}  // namespace asio_rdma::test
