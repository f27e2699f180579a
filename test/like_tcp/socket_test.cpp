// The members of basic_stream_socket, and the free connects.

#include "like_tcp/ends.hpp"

namespace asio_rdma::test {

using asio::socket_base;

LIKE_TCP("a closed socket refuses every call with bad_descriptor") {
  asio::io_context io;
  typename Tcp::socket socket(io);
  const error_code bad = asio::error::bad_descriptor;
  error_code error;
  const auto failed = [&] { return std::exchange(error, {}) == bad; };
  char byte = 0;
  CHECK_FALSE(socket.is_open());
  CHECK((socket.read_some(asio::buffer(&byte, 1), error) == 0 && failed()));
  CHECK((socket.write_some(asio::buffer(&byte, 1), error) == 0 && failed()));
  CHECK((socket.available(error) == 0 && failed()));
  CHECK((!socket.at_mark(error) && failed()));
  CHECK((socket.local_endpoint(error) == Endpoint() && failed()));
  CHECK((socket.remote_endpoint(error) == Endpoint() && failed()));
  CHECK(socket.wait(socket_base::wait_read, error) == bad);
  CHECK(socket.bind(Endpoint(), error) == bad);
  CHECK(socket.cancel(error) == bad);
  CHECK(socket.shutdown(socket_base::shutdown_both, error) == bad);
  CHECK(socket.non_blocking(true, error) == bad);
  CHECK(socket.native_non_blocking(true, error) == bad);
  socket_base::bytes_readable readable;
  CHECK(socket.io_control(readable, error) == bad);
  CHECK_FALSE(socket.close(error));
  CHECK(socket.native_handle() == -1);
  CHECK(thrown_by([&] { return socket.send(asio::buffer(&byte, 1)); }).code == bad);
}

LIKE_TCP("a socket that is opened and bound connects from that address and port") {
  Listening<Tcp> ends;
  const Endpoint source = ends.closed_port();
  error_code error;
  SUBCASE("step by step") {
    CHECK_FALSE(ends.client.open(source.protocol(), error));
    CHECK(ends.client.open(source.protocol(), error) == asio::error::already_open);
    CHECK(ends.client.bind(ends.address, error) == asio::error::address_in_use);
    CHECK_FALSE(ends.client.bind(source, error));
    CHECK(ends.client.bind(source, error) == asio::error::invalid_argument);
  }
  SUBCASE("with a protocol") {
    ends.client = typename Tcp::socket(ends.io, Tcp::v4());
    ends.client.bind(source);
  }
  SUBCASE("with an endpoint") { ends.client = typename Tcp::socket(ends.io, source); }
  CHECK(ends.client.is_open());
  CHECK(ends.client.local_endpoint() == source);
  static_cast<void>(ends.client.remote_endpoint(error));
  CHECK(error == asio::error::not_connected);
  CHECK(ends.client.shutdown(socket_base::shutdown_send, error) == asio::error::not_connected);

  CHECK_FALSE(ends.client.connect(ends.address, error));
  CHECK(ends.client.remote_endpoint() == ends.address);
  CHECK(ends.acceptor.accept().remote_endpoint() == source);
}

LIKE_TCP("a refused connect leaves the socket open, and a closed one has no endpoints") {
  Listening<Tcp> ends;
  error_code error;
  CHECK(ends.client.connect(ends.closed_port(), error) == asio::error::connection_refused);
  CHECK(ends.client.is_open());
  ends.client.close();
  ends.client.connect(ends.address);
  CHECK(ends.client.connect(ends.address, error) == asio::error::already_connected);
  ends.client.close();
  static_cast<void>(ends.client.remote_endpoint(error));
  CHECK(error == asio::error::bad_descriptor);
}

LIKE_TCP("each free connect passes over a refusal, heeds its condition, and says where it ended") {
  Listening<Tcp> ends;
  const std::vector<Endpoint> all{ends.closed_port(), ends.address};
  using Iterator = std::vector<Endpoint>::const_iterator;
  std::vector<bool> failures;
  const auto note = [&](const error_code& last, const Endpoint&) {
    failures.push_back(static_cast<bool>(last));
    return true;
  };
  const auto none = [](const error_code&, const Endpoint&) { return false; };
  auto& client = ends.client;
  error_code error;

  CHECK(connect(client, all) == ends.address);
  CHECK(connect(client, all, error) == ends.address);
  CHECK(connect(client, all, note) == ends.address);
  CHECK(connect(client, all, none, error) == Endpoint());
  CHECK(error == asio::error::not_found);
  CHECK(connect(client, all.begin(), all.end()) == all.begin() + 1);
  CHECK(connect(client, all.begin(), all.end(), note) == all.begin() + 1);
  CHECK(connect(client, all.begin(), all.end(), none, error) == all.end());
  CHECK(connect(client, all.begin(), all.begin() + 1, error) == all.begin() + 1);
  CHECK(error == asio::error::connection_refused);
  CHECK(thrown_by([&] { return connect(client, std::vector<Endpoint>()); }).code ==
        asio::error::not_found);

  const std::array<Outcome<Endpoint>, 2> reached;
  async_connect(client, all, reached[0]);
  CHECK(ends.value_of(reached[0]) == ends.address);
  async_connect(client, all, note, reached[1]);
  CHECK(ends.value_of(reached[1]) == ends.address);
  const std::array<Outcome<Iterator>, 2> stopped;
  async_connect(client, all.begin(), all.end(), stopped[0]);
  CHECK(ends.value_of(stopped[0]) == all.begin() + 1);
  async_connect(client, all.begin(), all.end(), none, stopped[1]);
  CHECK(ends.await(stopped[1]).error() == asio::error::not_found);
  CHECK(failures == std::vector{false, true, false, true, false, true});

  typename Tcp::resolver resolver(ends.io);
  const std::string port = std::to_string(ends.address.port());
  CHECK(connect(client, resolver.resolve(rdma_address().to_string(), port)) == ends.address);
}

LIKE_TCP("blocking transfers gather, scatter and peek, and eof follows a shutdown") {
  Ends<Tcp> ends;
  CHECK(ends.client.write_some(asio::const_buffer()) == 0);
  CHECK(ends.server.read_some(asio::mutable_buffer()) == 0);
  CHECK(ends.client.send(std::array{asio::buffer("ab", 2), asio::buffer("cde", 3)}, MSG_NOSIGNAL) ==
        5);
  ends.server.wait(socket_base::wait_read);
  CHECK(ends.server.available() == 5);
  socket_base::bytes_readable readable;
  ends.server.io_control(readable);
  CHECK(readable.get() == 5);
  CHECK_FALSE(ends.server.at_mark());

  std::string head(3, ' ');
  std::string tail(3, ' ');
  CHECK(ends.server.receive(asio::buffer(head), socket_base::message_peek) == 3);
  const Sized peeked;
  ends.server.async_receive(asio::buffer(tail), socket_base::message_peek, peeked);
  CHECK(ends.value_of(peeked) == 3);
  CHECK(head + tail == "abcabc");
  CHECK(ends.server.receive(std::array{asio::buffer(head), asio::buffer(tail)}) == 5);
  CHECK(head + tail == "abcdec");

  error_code error;
  CHECK_FALSE(ends.client.shutdown(socket_base::shutdown_send, error));
  CHECK(ends.server.read_some(asio::buffer(head), error) == 0);
  CHECK(error == asio::error::eof);
  CHECK(ends.client.write_some(asio::buffer(head), error) == 0);
  CHECK(error == asio::error::broken_pipe);
  check_carries(ends.server, ends.client);
}

LIKE_TCP("in non-blocking mode calls give would_block, and what they accepted arrives") {
  Ends<Tcp> ends;
  error_code error;
  CHECK_FALSE(ends.client.non_blocking());
  CHECK_FALSE(ends.client.non_blocking(true, error));
  CHECK(ends.client.non_blocking());
  CHECK(ends.client.native_non_blocking(false, error) == asio::error::invalid_argument);
  CHECK_FALSE(ends.client.native_non_blocking(true, error));
  CHECK(ends.client.native_non_blocking());
  char byte = 0;
  CHECK(ends.client.read_some(asio::buffer(&byte, 1), error) == 0);
  CHECK(error == asio::error::would_block);
  CHECK(ends.client.wait(socket_base::wait_read, error) == asio::error::would_block);

  const Bytes source = pattern(16 << 20);
  std::size_t accepted = 0;
  while (accepted == 0) accepted = ends.client.write_some(asio::buffer(source), error);
  while (!error) accepted += ends.client.write_some(asio::buffer(source) + accepted, error);
  CHECK(error == asio::error::would_block);
  Bytes bytes(accepted);
  asio::read(ends.server, asio::buffer(bytes));
  CHECK((bytes == pattern(accepted)));

  // A program that only ever polls sees its bytes too.
  asio::write(ends.server, asio::buffer("x", 1));
  wait_for([&] { return ends.client.read_some(asio::buffer(&byte, 1), error) == 1; });
  asio::write(ends.server, asio::buffer("y", 1));
  wait_for([&] { return ends.client.available() == 1; });
}

LIKE_TCP("the usual options keep their values, and a zero linger resets") {
  Ends<Tcp> ends;
  const auto after_setting = [&](auto option) {
    ends.client.set_option(option);
    decltype(option) read;
    ends.client.get_option(read);
    return read;
  };
  for (const bool is_on : {true, false}) {
    CHECK(after_setting(typename Tcp::no_delay(is_on)).value() == is_on);
    CHECK(after_setting(socket_base::keep_alive(is_on)).value() == is_on);
    CHECK(after_setting(socket_base::reuse_address(is_on)).value() == is_on);
  }
  CHECK(after_setting(socket_base::receive_buffer_size(65536)).value() == 65536);
  CHECK(after_setting(socket_base::send_buffer_size(65536)).value() == 65536);
  CHECK(after_setting(socket_base::linger(true, 0)).enabled());
  check_carries(ends.client, ends.server);
  ends.client.close();
  CHECK(thrown_by([&] { return read_text(ends.server, 1); }).code == asio::error::connection_reset);
}

LIKE_TCP("a descriptor that is released can be assigned, and a move takes the connection along") {
  Ends<asio::ip::tcp> plain;
  asio::io_context io;
  const int descriptor = plain.client.release();
  typename Tcp::socket socket(io, Tcp::v4(), descriptor);
  CHECK(socket.native_handle() == descriptor);
  CHECK(socket.remote_endpoint() == plain.address);
  error_code error;
  CHECK(socket.assign(Tcp::v4(), descriptor, error) == asio::error::already_open);

  typename Tcp::socket moved(std::move(socket));
  CHECK(&moved.lowest_layer() == &moved);
  asio::write(moved, asio::buffer("a", 1));
  CHECK(moved.release() == descriptor);
  CHECK_FALSE(moved.is_open());
  plain.client.assign(asio::ip::tcp::v4(), descriptor);
  asio::write(plain.client, asio::buffer("b", 1));
  CHECK(read_text(plain.server, 2) == "ab");
}

LIKE_TCP("a descriptor that is assigned before it is connected is the one that connects") {
  Listening<asio::ip::tcp> plain;
  plain.client.open(plain.address.protocol());
  const int descriptor = plain.client.release();
  typename Tcp::socket socket(plain.io, plain.address.protocol(), descriptor);
  socket.connect(plain.address);
  CHECK(socket.native_handle() == descriptor);
  CHECK(plain.acceptor.accept().remote_endpoint() == socket.local_endpoint());
}

LIKE_TCP("cancel and close abort what is pending, and the flags' forms complete") {
  Ends<Tcp> ends;
  char byte = 0;
  const Sized cancelled;
  ends.server.async_read_some(asio::buffer(&byte, 1), cancelled);
  ends.server.cancel();
  CHECK(ends.await(cancelled).error() == asio::error::operation_aborted);

  const Sized sent;
  const Outcome<> readable;
  ends.server.async_wait(socket_base::wait_read, readable);
  ends.client.async_send(asio::buffer("a", 1), 0, sent);
  CHECK(ends.value_of(sent) == 1);
  CHECK_FALSE(ends.await(readable).error());

  const Sized closed;
  ends.client.async_receive(asio::buffer(&byte, 1), closed);
  ends.client.close();
  CHECK(ends.await(closed).error() == asio::error::operation_aborted);
  CHECK(read_text(ends.server, 1) == "a");
}

LIKE_TCP("an iostream connects by name, carries lines, and ends at its expiry") {
  Listening<Tcp> ends;
  std::jthread serving([&] {
    typename Tcp::iostream server;
    ends.acceptor.accept(server.socket());
    for (std::string line; std::getline(server, line);) server << line.size() << '\n';
  });
  typename Tcp::iostream client(rdma_address().to_string(), std::to_string(ends.address.port()));
  std::size_t size = 0;
  client << std::string(10'000, 'x') << '\n';
  client >> size;
  CHECK(size == 10'000);
  client.expires_after(50ms);
  CHECK((client >> size).fail());
  CHECK(static_cast<bool>(client.error()));
  client.close();
}

TEST_CASE("the two tcp types convert to each other") {
  const asio_rdma::tcp ours = asio::ip::tcp::v6();
  const asio::ip::tcp theirs = ours;
  CHECK(theirs == asio_rdma::tcp::v6());
}

}  // namespace asio_rdma::test
