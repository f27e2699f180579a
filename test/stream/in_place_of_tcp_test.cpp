// What a program that was written for tcp::socket and tcp::acceptor relies on.

#include <asio_rdma/tcp.hpp>

#include "support/streams.hpp"

#include ASIO_RDMA_ASIO(as_tuple.hpp)
#include ASIO_RDMA_ASIO(co_spawn.hpp)
#include ASIO_RDMA_ASIO(detached.hpp)
#include ASIO_RDMA_ASIO(use_awaitable.hpp)

namespace asio_rdma::test {
namespace {

static_assert(std::same_as<tcp::socket::protocol_type, asio::ip::tcp>);
static_assert(std::same_as<tcp::socket::rebind_executor<asio::any_io_executor>::other, Stream>);

using WithTuples = asio::as_tuple_t<asio::use_awaitable_t<>>;

asio::awaitable<void> echo_with_default_token(WithTuples::as_default_on_t<tcp::acceptor> acceptor) {
  auto [error, accepted] = co_await acceptor.async_accept();
  WithTuples::as_default_on_t<tcp::socket> socket = std::move(accepted);
  Bytes bytes(5);
  const auto [read_error, size] = co_await socket.async_read_some(asio::buffer(bytes));
  co_await asio::async_write(socket, asio::buffer(bytes, size));
}

/// Nobody listens there any more.
Endpoint vacant_endpoint(asio::io_context& io) {
  return StreamAcceptor(io, {rdma_address(), 0}).local_endpoint();
}

Outcome<> start_wait(Stream& stream, Stream::wait_type what) {
  Outcome<> waited;
  stream.async_wait(what, waited);
  return waited;
}

template <class Option>
Option option_of(const Stream& stream) {
  Option option;
  stream.get_option(option);
  return option;
}

template <class AnyAcceptor, class Options>
AnyAcceptor opened_step_by_step(asio::io_context& io, const Options& options) {
  AnyAcceptor acceptor(io, options);
  error_code error;
  CHECK_FALSE(acceptor.is_open());
  acceptor.bind({rdma_address(), 0}, error);
  CHECK(error == asio::error::bad_descriptor);

  acceptor.open(tcp::v4());
  CHECK(acceptor.is_open());
  acceptor.open(tcp::v4(), error);
  CHECK(error == asio::error::already_open);
  acceptor.set_option(typename AnyAcceptor::reuse_address(true));
  acceptor.set_option(asio::ip::v6_only(true), error);
  CHECK(error == asio::error::no_protocol_option);

  const AnyAcceptor other(io, {rdma_address(), 0});
  acceptor.bind(other.local_endpoint(), error);
  CHECK(error == asio::error::address_in_use);
  acceptor.bind({rdma_address(), 0});
  CHECK(acceptor.local_endpoint().port() != 0);
  acceptor.listen(asio::socket_base::max_listen_connections, error);
  CHECK(error == success);
  return acceptor;
}

}  // namespace

TEST_CASE_FIXTURE(Streams, "an acceptor opens step by step, and tells a client's address") {
  auto acceptor = opened_step_by_step<tcp::acceptor>(io, StreamOptions());
  Stream served(io);
  Endpoint remote;
  const Outcome<> accepted;
  acceptor.async_accept(served, remote, accepted);
  Stream calling(io);
  const Outcome<> connected;
  calling.async_connect(acceptor.local_endpoint(), connected);
  value_of(connected);
  value_of(accepted);
  CHECK(remote == calling.local_endpoint());
  check_usable(calling, served);

  acceptor.close();
  CHECK_FALSE(acceptor.is_open());
  acceptor.open();
  acceptor.listen();
  CHECK(acceptor.local_endpoint().port() != 0);
}

TEST_CASE_FIXTURE(Bed,
                  "an Acceptor opens step by step too, and accepts into a connection" * only_rdma) {
  auto acceptor = opened_step_by_step<Acceptor>(io, ConnectionOptions{.private_data = "mine"});
  Connection served;
  Endpoint remote;
  const Outcome<> accepted;
  acceptor.async_accept(served, remote, accepted);
  Connection calling = value_of(connect(acceptor.local_endpoint()));
  value_of(accepted);
  CHECK(calling.peer_private_data().view().starts_with("mine"));
  CHECK(remote == calling.local_endpoint());
  CHECK(served.get_executor() == acceptor.get_executor());
  check_usable(calling, served);

  const Outcome<> again;
  acceptor.async_accept(served, again);
  CHECK(await(again).error() == asio::error::already_open);
}

TEST_CASE_FIXTURE(Streams, "a connect to a sequence passes over a refusal, and names the server") {
  tcp::acceptor acceptor(io, {rdma_address(), 0});
  const Outcome<Stream> accepted;
  acceptor.async_accept(accepted);
  const Outcome<Endpoint> connected;
  asio_rdma::async_connect(client, std::array{vacant_endpoint(io), acceptor.local_endpoint()},
                           connected);
  CHECK(value_of(connected) == acceptor.local_endpoint());
  CHECK(read_up_to(server, 1).error == asio::error::eof);
  check_usable(client, await(accepted).result());

  const Outcome<Endpoint> nowhere;
  client.async_connect(tcp::resolver::results_type(), nowhere);
  CHECK(await(nowhere).error() == asio::error::not_found);
}

TEST_CASE_FIXTURE(Streams, "a read and a write that begin during the connect wait for it") {
  tcp::acceptor acceptor(io, {rdma_address(), 0});
  Stream early(io);
  Bytes answer(2);
  const Outcome<> connected;
  early.async_connect(acceptor.local_endpoint(), connected);
  const Sized written = start_write(early, asio::buffer("hi", 2));
  const Sized read = start_read(early, answer);
  const Outcome<Stream> accepted;
  acceptor.async_accept(accepted);
  Stream served = value_of(accepted);
  CHECK(text_of(asio::buffer(read_up_to(served, 2).bytes)) == "hi");
  REQUIRE(write_all(served, asio::buffer("ho", 2)) == success);
  CHECK(value_of(written) == 2);
  CHECK(value_of(read) == 2);

  Stream refused(io);
  refused.async_connect(vacant_endpoint(io), Outcome<>());
  CHECK(write_all(refused, asio::buffer("hi", 2)) == asio::error::connection_refused);
}

TEST_CASE_FIXTURE(Streams, "async_wait tells of bytes, of room and of the end, and takes nothing") {
  const Outcome<> readable = start_wait(server, Stream::wait_read);
  value_of(start_wait(client, Stream::wait_write));
  CHECK_FALSE(readable.done());
  CHECK(server.available() == 0);

  const Sized sent;
  client.async_send(asio::buffer("abc", 3), sent);
  value_of(readable);
  CHECK(server.available() == 3);
  Bytes bytes(10);
  const Sized received;
  server.async_receive(asio::buffer(bytes), received);
  CHECK(value_of(received) == 3);

  const Outcome<> cancelled = start_wait(server, Stream::wait_read);
  server.cancel();
  CHECK(await(cancelled).error() == asio::error::operation_aborted);
  CHECK(await(start_wait(server, Stream::wait_error)).error() ==
        asio::error::operation_not_supported);

  client.close();
  value_of(start_wait(server, Stream::wait_read));
  CHECK(read_up_to(server, 1).error == asio::error::eof);
  CHECK(thrown_by([&] { return client.available(); }).code == asio::error::bad_descriptor);
}

TEST_CASE_FIXTURE(Streams, "the usual options can be set and read, and a zero linger aborts") {
  CHECK(option_of<tcp::no_delay>(client).value());
  CHECK(option_of<Stream::keep_alive>(client).value());
  CHECK_FALSE(option_of<Stream::linger>(client).enabled());
  CHECK(option_of<Stream::receive_buffer_size>(client).value() > 0);
  client.set_option(tcp::no_delay(false));
  CHECK_FALSE(option_of<tcp::no_delay>(client).value());

  error_code error;
  client.set_option(Stream::receive_low_watermark(1), error);
  CHECK(error == (on_tcp() ? success : asio::error::no_protocol_option));

  client.set_option(Stream::linger(true, 0));
  CHECK(option_of<Stream::linger>(client).enabled());
  client.close();
  CHECK(read_up_to(server, 1).error == asio::error::connection_reset);
}

TEST_CASE_FIXTURE(Streams, "release_socket gives the connection away, without its expiry") {
  client.expires_after(0s);
  Stream released = client.socket().release_socket();
  CHECK_FALSE(client.is_open());
  check_usable(released, server);
}

TEST_CASE_FIXTURE(Streams,
                  "rebind_executor changes the default token of an acceptor and a stream") {
  tcp::acceptor acceptor(io, {rdma_address(), 0});
  Stream calling(io);
  calling.async_connect(acceptor.local_endpoint(), Outcome<>());
  asio::co_spawn(io, echo_with_default_token(std::move(acceptor)), asio::detached);
  REQUIRE(write_all(calling, asio::buffer(pattern(5))) == success);
  CHECK(read_up_to(calling, 6).bytes == pattern(5));
}

TEST_CASE_FIXTURE(Streams, "a stream is accepted onto another context, and lives there alone") {
  asio::io_context other;
  tcp::acceptor acceptor(io, {rdma_address(), 0});
  const Outcome<Stream> accepted;
  acceptor.async_accept(other, accepted);
  Stream calling(io);
  calling.async_connect(acceptor.local_endpoint(), Outcome<>());
  Stream served = value_of(accepted);
  REQUIRE(write_all(calling, asio::buffer(pattern(5))) == success);
  run_dry();

  Bytes bytes(5);
  asio::async_read(served, asio::buffer(bytes), asio::detached);
  other.run();
  CHECK(bytes == pattern(5));
}

}  // namespace asio_rdma::test
