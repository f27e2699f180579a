// The members of basic_socket_acceptor, and what servers do with them.

#include <list>

#include "like_tcp/ends.hpp"

namespace asio_rdma::test {

using asio::socket_base;

LIKE_TCP("an acceptor's steps fail in the wrong order") {
  Listening<Tcp> ends;
  typename Tcp::acceptor acceptor(ends.io);
  error_code error;
  CHECK(acceptor.bind(ends.any_port, error) == asio::error::bad_descriptor);
  CHECK(acceptor.listen(1, error) == asio::error::bad_descriptor);
  CHECK(acceptor.accept(ends.client, error) == asio::error::bad_descriptor);
  CHECK(acceptor.cancel(error) == asio::error::bad_descriptor);
  CHECK_FALSE(acceptor.open(Tcp::v4(), error));
  CHECK(acceptor.open(Tcp::v4(), error) == asio::error::already_open);
  CHECK(acceptor.accept(ends.client, error) == asio::error::invalid_argument);
  CHECK(acceptor.bind(ends.address, error) == asio::error::address_in_use);
  CHECK_FALSE(acceptor.bind(ends.any_port, error));
  CHECK_FALSE(acceptor.listen(socket_base::max_listen_connections, error));
  ends.client.connect(acceptor.local_endpoint());
  CHECK(acceptor.accept(ends.client, error) == asio::error::already_open);
  CHECK_FALSE(acceptor.close(error));
  static_cast<void>(acceptor.local_endpoint(error));
  CHECK(error == asio::error::bad_descriptor);
}

LIKE_TCP("each blocking accept gives the next client") {
  using Socket = typename Tcp::socket;
  asio::io_context other;
  Listening<Tcp> ends;
  Endpoint remote;
  error_code error;
  const auto check = [&](auto accept) {
    Socket client(ends.io);
    client.connect(ends.address);
    Socket server = accept();
    CHECK_FALSE(error);
    CHECK(server.remote_endpoint() == client.local_endpoint());
    check_carries(client, server);
    return client.local_endpoint();
  };
  const auto into = [&](auto&... rest) {
    Socket server(ends.io);
    ends.acceptor.accept(server, rest...);
    return server;
  };
  check([&] { return ends.acceptor.accept(); });
  check([&] { return ends.acceptor.accept(error); });
  check([&] { return ends.acceptor.accept(other); });
  check([&] { return ends.acceptor.accept(other.get_executor(), error); });
  check([&] { return into(); });
  check([&] { return into(error); });
  const auto check_remote = [&](auto accept) {
    const Endpoint client = check(accept);
    CHECK(remote == client);
  };
  check_remote([&] { return ends.acceptor.accept(remote); });
  check_remote([&] { return ends.acceptor.accept(other, remote, error); });
  check_remote([&] { return into(remote); });
  check_remote([&] { return into(remote, error); });
}

LIKE_TCP("a non-blocking accept gives would_block, and a wait tells of a client") {
  Listening<Tcp> ends;
  error_code error;
  ends.acceptor.non_blocking(true);
  CHECK(ends.acceptor.non_blocking());
  CHECK_FALSE(ends.acceptor.accept(error).is_open());
  CHECK(error == asio::error::would_block);

  const Outcome<> ready;
  ends.acceptor.async_wait(socket_base::wait_read, ready);
  ends.client.connect(ends.address);
  CHECK_FALSE(ends.await(ready).error());
  ends.acceptor.non_blocking(false);
  ends.acceptor.wait(socket_base::wait_read);
  ends.acceptor.non_blocking(true);
  CHECK(ends.acceptor.accept().is_open());
}

LIKE_TCP("a server that pauses its accepts leaves its clients connected, and loses no byte") {
  Listening<Tcp> ends;
  std::list<typename Tcp::socket> clients;
  for (char name = 'a'; name < 'k'; ++name) {
    const Outcome<> connected;
    clients.emplace_back(ends.io).async_connect(ends.address, connected);
    REQUIRE_FALSE(ends.await(connected).error());
    asio::write(clients.back(), asio::buffer(&name, 1));
  }
  clients.pop_front();
  std::string names;
  while (names.size() < 10) {
    auto server = ends.acceptor.accept();
    names += read_text(server, 1);
  }
  std::ranges::sort(names);
  CHECK(names == "abcdefghij");
}

LIKE_TCP("with v6_only an acceptor shares its port with one for IPv4") {
  asio::io_context io;
  typename Tcp::acceptor four(io, Endpoint(Tcp::v4(), 0));
  const std::uint16_t port = four.local_endpoint().port();
  typename Tcp::acceptor six(io, Tcp::v6());
  six.set_option(asio::ip::v6_only(true));
  six.bind({Tcp::v6(), port});
  six.listen();
  asio::ip::v6_only is_only;
  six.get_option(is_only);
  CHECK(is_only.value());

  typename Tcp::socket client(io);
  client.connect({rdma_address(), port});
  CHECK(four.accept().remote_endpoint() == client.local_endpoint());
  if (lacks_ipv6()) return;
  client.close();
  client.connect({rdma_address6(), port});
  CHECK(six.accept().remote_endpoint() == client.local_endpoint());
}

LIKE_TCP("an acceptor passes its options on") {
  Listening<Tcp> ends;
  typename Tcp::acceptor acceptor(ends.io, Tcp::v4());
  acceptor.set_option(socket_base::reuse_address(true));
  acceptor.set_option(socket_base::enable_connection_aborted(true));
  acceptor.set_option(socket_base::receive_buffer_size(65536));
  acceptor.set_option(socket_base::send_buffer_size(32768));
  acceptor.set_option(socket_base::keep_alive(false));
  acceptor.set_option(socket_base::linger(true, 0));
  acceptor.bind(ends.any_port);
  acceptor.listen();
  ends.client.connect(acceptor.local_endpoint());
  const auto server = acceptor.accept();
  const auto option_of_server = [&](auto option) {
    server.get_option(option);
    return option;
  };
  CHECK(option_of_server(socket_base::receive_buffer_size()).value() == 65536);
  CHECK(option_of_server(socket_base::send_buffer_size()).value() == 32768);
  CHECK_FALSE(option_of_server(socket_base::keep_alive()).value());
  CHECK(option_of_server(socket_base::linger()).enabled());
}

LIKE_TCP("an acceptor takes over a listening descriptor, and gives it back") {
  Listening<asio::ip::tcp> plain;
  asio::io_context io;
  const int descriptor = plain.acceptor.release();
  typename Tcp::acceptor acceptor(io, Tcp::v4(), descriptor);
  CHECK(acceptor.native_handle() == descriptor);
  CHECK(acceptor.local_endpoint() == plain.address);
  plain.client.connect(plain.address);
  CHECK(acceptor.accept().remote_endpoint() == plain.client.local_endpoint());
  CHECK(acceptor.release() == descriptor);
  plain.acceptor.assign(asio::ip::tcp::v4(), descriptor);
  plain.client.close();
  plain.client.connect(plain.address);
  CHECK(plain.acceptor.accept().is_open());
}

TEST_CASE("what only TCP can do works on TCP, and on RDMA fails with words that say why") {
  Ends<asio_rdma::tcp> ends;
  error_code error;
  StreamAcceptor acceptor(ends.io, asio::ip::tcp::v4());
  acceptor.set_option(asio::detail::socket_option::boolean<SOL_SOCKET, SO_REUSEPORT>(true), error);
  CHECK(error == (on_tcp() ? success : error_code(error::option_needs_tcp)));
  CHECK((ends.client.native_handle() >= 0) == on_tcp());
  if (on_tcp()) return;
  CHECK_CONTAINS(error.message(), "tcp_only");
  CHECK(ends.client.release(error) == -1);
  CHECK(error == asio::error::operation_not_supported);
  ends.client.send(asio::buffer("x", 1), socket_base::message_out_of_band, error);
  CHECK(error == asio::error::operation_not_supported);
  check_carries(ends.client, ends.server);
}

TEST_CASE("a context's default options reach the sockets that are constructed without any") {
  asio::io_context io;
  set_default_options(io, StreamOptions{.receive_buffer_size = 12345});
  Stream::receive_buffer_size size;
  Stream(io).get_option(size);
  CHECK(size.value() == 12345);
  Stream(io, StreamOptions()).get_option(size);
  CHECK(size.value() == StreamOptions().receive_buffer_size);
}

}  // namespace asio_rdma::test
