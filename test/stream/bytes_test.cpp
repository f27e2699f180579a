
#include "support/streams.hpp"

namespace asio_rdma::test {

TEST_CASE_FIXTURE(Streams, "a stream carries bytes both ways at once, round its ring many times") {
  const Bytes out = pattern(1'500'001, 1);
  const Bytes back = pattern(1'200'003, 2);
  Bytes at_server(out.size());
  Bytes at_client(back.size());
  const std::array outcomes{start_write(client, asio::buffer(out)),
                            start_write(server, asio::buffer(back)), start_read(server, at_server),
                            start_read(client, at_client)};
  for (const Sized& each : outcomes) CHECK(await(each).error() == success);
  CHECK((at_server == out));
  CHECK((at_client == back));
  CHECK(client.remote_endpoint() == server.local_endpoint());
  CHECK(client.local_endpoint() == server.remote_endpoint());
  CHECK(client.device() == (on_tcp() ? Device() : rdma_device()));
  CHECK(client.uses_rdma() == !on_tcp());
  CHECK(client.statistics().bytes_sent == out.size());
  CHECK(client.statistics().bytes_received == back.size());
}

TEST_CASE_FIXTURE(Streams, "the server may be the first to write, on every transport") {
  check_usable(server, client);
}

TEST_CASE_FIXTURE(Streams, "sequences with empty buffers are gathered and scattered") {
  const Sized written;
  client.async_write_some(
      std::array{asio::buffer("ab", 2), asio::buffer("", 0), asio::buffer("cde", 3)}, written);
  CHECK(value_of(written) == 5);
  std::string text(6, '.');
  const Sized filled;
  server.async_read_some(
      std::array{asio::buffer(&text[0], 1), asio::buffer(&text[1], 0), asio::buffer(&text[2], 4)},
      filled);
  CHECK(value_of(filled) == 5);
  CHECK(text == "a.bcde");
}

TEST_CASE_FIXTURE(Streams, "an empty read succeeds while a real one is pending") {
  Bytes byte(1);
  const Sized real = start_read(server, byte);
  const Sized empty;
  server.async_read_some(asio::mutable_buffer(), empty);
  CHECK(value_of(empty) == 0);
  CHECK_FALSE(real.done());
  server.close();
  CHECK(await(real).error() == asio::error::operation_aborted);
}

TEST_CASE("a reader that pauses past every deadline only holds the writer back") {
  Streams streams({.send_timeout = 1500ms, .keepalive = 100ms});
  const Bytes bytes = pattern(beyond_capacity());
  const Sized written = Streams::start_write(streams.server, asio::buffer(bytes));
  streams.run_for(2500ms);
  CHECK_FALSE(written.done());
  CHECK((streams.read_up_to(streams.client, bytes.size()).bytes == bytes));
  CHECK(streams.await(written).error() == success);
}

TEST_CASE_FIXTURE(Streams, "more small writes than the reader has receives wait for it, unharmed") {
  const Bytes bytes = pattern(600);
  for (const std::uint8_t& byte : bytes) {
    REQUIRE(write_all(client, asio::buffer(&byte, 1)) == success);
    run_for(0s);
    run_for(0s);
  }
  CHECK(read_up_to(server, bytes.size()).bytes == bytes);
}

TEST_CASE_FIXTURE(Streams,
                  "accepted bytes go out though nothing more is begun, and run() returns") {
  const Bytes bytes = pattern(stream_capacity);
  REQUIRE(write_all(server, asio::buffer(bytes)) == success);
  Bytes received(bytes.size());
  const Sized filled = start_read(client, received);
  run_dry();
  CHECK(filled.error() == success);
  CHECK((received == bytes));
}

TEST_CASE_FIXTURE(Streams, "cancelling a read or a write loses no byte, and leaves no work") {
  Bytes byte(1);
  asio::cancellation_signal signal;
  const Sized read;
  client.async_read_some(asio::buffer(byte), asio::bind_cancellation_slot(signal.slot(), read));
  signal.emit(asio::cancellation_type::total);
  run_dry();
  CHECK(read.error() == asio::error::operation_aborted);

  Bytes bytes = pattern(beyond_capacity());
  std::size_t accepted = 0;
  for (error_code error; !error;) {
    REQUIRE(accepted < bytes.size());
    const Sized written;
    server.async_write_some(asio::buffer(bytes) + accepted, written);
    // Only a write that found no room is still there to be cancelled.
    if (accepted >= stream_capacity) server.cancel();
    error = await(written).error();
    CHECK(error == (written.result() == 0 ? asio::error::operation_aborted : success));
    accepted += written.result();
  }
  bytes.resize(accepted);
  CHECK((read_up_to(client, bytes.size()).bytes == bytes));
  check_usable();
}

TEST_CASE_FIXTURE(Streams,
                  "an operation that outlasts the expiry times out and closes the stream") {
  server.expires_after(1h);
  check_usable();
  run_dry();

  const auto start = Stream::clock_type::now();
  server.expires_after(100ms);
  Bytes byte(1);
  const Sized read = start_read(server, byte);
  server.expires_never();  // A pending read keeps its time.
  CHECK(await(read).error() == asio::error::timed_out);
  CHECK(Stream::clock_type::now() - start >= 100ms);
  CHECK_FALSE(server.is_open());
  CHECK_CONTAINS(server.diagnostic(), "expiry");

  client.expires_after(0s);
  CHECK(write_all(client, asio::buffer(byte)) == asio::error::timed_out);
}

TEST_CASE_FIXTURE(Streams, "a composed write keeps its expiry, and its end is no eof to the peer") {
  const Bytes bytes(2 * beyond_capacity());
  server.expires_after(300ms);
  const Sized written = start_write(server, asio::buffer(bytes));
  server.expires_never();
  CHECK(await(written).error() == asio::error::timed_out);
  CHECK(read_up_to(client, bytes.size()).error == asio::error::connection_reset);
}

TEST_CASE_FIXTURE(Streams, "a handler that throws, or destroys its stream, costs no other") {
  const Sized later;
  client.async_write_some(asio::buffer("a", 1), [](error_code, std::size_t) { throw 1; });
  client.async_write_some(asio::buffer("b", 1), [&](error_code, std::size_t) { client = {}; });
  client.async_write_some(asio::buffer("c", 1), later);
  CHECK_THROWS_AS(await(later), int);
  CHECK(value_of(later) == 1);
  const Rest rest = read_up_to(server, 4);
  CHECK(text_of(asio::buffer(rest.bytes)) == "abc");
  CHECK(rest.error == asio::error::eof);
}

}  // namespace asio_rdma::test
