#include "support/streams.hpp"

namespace asio_rdma::test {

TEST_CASE_FIXTURE(Streams, "after a half-close the other direction goes on, and both close well") {
  REQUIRE(write_all(client, asio::buffer(pattern(1000))) == success);
  client.shutdown(Stream::shutdown_send);
  CHECK(write_all(client, asio::buffer("x", 1)) == asio::error::broken_pipe);
  const Rest request = read_up_to(server, 2000);
  CHECK(request.bytes == pattern(1000));
  CHECK(request.error == asio::error::eof);

  const Bytes reply = pattern(stream_capacity);
  REQUIRE(write_all(server, asio::buffer(reply)) == success);
  const Outcome<> closed = start_close(server);
  const Rest rest = read_up_to(client, reply.size() + 1);
  CHECK((rest.bytes == reply));
  CHECK(rest.error == asio::error::eof);
  CHECK(await(start_close(client)).error() == success);
  CHECK_MESSAGE(await(closed).error() == success, server.diagnostic());
  CHECK(client.diagnostic().empty());
}

TEST_CASE("without deadlines, run() returns after an answer, and after a read begun behind it") {
  Streams streams({.send_timeout = 0s, .keepalive = 0s});
  Stream& server = streams.server;
  Bytes room(8);
  for (const bool reads_on : {false, true}) {
    REQUIRE(streams.write_all(streams.client, asio::buffer(pattern(8))) == success);
    const Sized next;
    server.async_read_some(asio::buffer(room), [&](error_code, std::size_t size) {
      server.async_write_some(asio::buffer(room, size), [&](error_code error, std::size_t) {
        CHECK(error == success);
        if (!reads_on) return;
        server.async_read_some(asio::buffer(room), Sized(next));
        server.cancel();
      });
    });
    streams.run_dry();
    CHECK(next.done() == reads_on);
    CHECK(streams.read_up_to(streams.client, 8).bytes == pattern(8));
  }
}

TEST_CASE("a destroyed stream delivers every byte, and then leaves nothing behind") {
  const std::string before = settled_resources();
  {
    Streams streams;
    const Bytes bytes = pattern(stream_capacity);
    REQUIRE(streams.write_all(streams.server, asio::buffer(bytes)) == success);
    streams.server = {};
    const Streams::Rest rest = streams.read_up_to(streams.client, bytes.size() + 1);
    CHECK((rest.bytes == bytes));
    CHECK(rest.error == asio::error::eof);
    // TCP tells a close from a shutdown only by the reset that answers a write.
    error_code error = streams.write_all(streams.client, asio::buffer("x", 1));
    while (on_tcp() && !error) error = streams.write_all(streams.client, asio::buffer("x", 1));
    CHECK(error == asio::error::broken_pipe);
    streams.client.close();
    streams.run_dry();
  }
  CHECK(settled_resources() == before);
}

TEST_CASE_FIXTURE(Streams, "bytes and eof wait for a reader that comes after the writer has gone") {
  // It must fit the reader's side alone.
  const std::size_t size = on_tcp() ? 20'000 : 200'000;
  REQUIRE(write_all(server, asio::buffer(pattern(size))) == success);
  client.shutdown(Stream::shutdown_send);
  run_dry();
  Bytes first(1);
  const Sized read = start_read(client, first);
  CHECK(await(start_close(server)).error() == success);
  run_dry();
  const Rest rest = read_up_to(client, size);
  CHECK(rest.bytes.size() == size - 1);
  CHECK(rest.error == asio::error::eof);
}

TEST_CASE_FIXTURE(Streams, "abort gives connection_reset after the bytes that did arrive") {
  REQUIRE(write_all(client, asio::buffer(pattern(100))) == success);
  CHECK(read_up_to(server, 10).bytes == pattern(10));
  client.abort();
  const Rest rest = read_up_to(server, 1000);
  CHECK(rest.bytes.size() == 90);
  CHECK(rest.error == asio::error::connection_reset);
  CHECK(write_all(server, asio::buffer("x", 1)) == asio::error::connection_reset);
  CHECK(server.is_open());
  CHECK(await(start_close(server)).error() == asio::error::connection_reset);
}

TEST_CASE("a reader that pauses for longer than linger still gets every byte, and eof") {
  // On RDMA the bytes must reach the peer within it.
  const auto linger = on_tcp() ? 100ms : 1500ms;
  Streams streams({.linger = linger});
  const Bytes bytes = pattern(stream_capacity);
  REQUIRE(streams.write_all(streams.server, asio::buffer(bytes)) == success);
  SUBCASE("close") { streams.server.close(); }
  SUBCASE("async_close") {
    // On TCP the bytes lie with the writer's kernel, which proves nothing.
    const error_code outcome = streams.await(Streams::start_close(streams.server)).error();
    CHECK(outcome == (on_tcp() ? asio::error::timed_out : success));
    if (outcome) CHECK_CONTAINS(streams.server.diagnostic(), "still undelivered after 100 ms");
  }
  streams.run_dry();
  streams.run_for(linger + 200ms);
  const Streams::Rest rest = streams.read_up_to(streams.client, bytes.size() + 1);
  CHECK((rest.bytes == bytes));
  CHECK(rest.error == asio::error::eof);
}

TEST_CASE_FIXTURE(Streams, "a blocked writer hears that the reader has closed") {
  const Bytes bytes(64 << 20);
  const Sized written = start_write(client, asio::buffer(bytes));
  CHECK(read_up_to(server, 1).error == success);
  server.close();
  const error_code error = await(written).error();
  CHECK(
      (error == asio::error::broken_pipe || (on_tcp() && error == asio::error::connection_reset)));
}

TEST_CASE_FIXTURE(Streams, "two ends that close with full buffers do not wait for each other") {
  check_usable();
  const Bytes bytes = pattern(stream_capacity - 5);
  REQUIRE(write_all(client, asio::buffer(bytes)) == success);
  REQUIRE(write_all(server, asio::buffer(bytes)) == success);
  for (const Outcome<>& closed : {start_close(client), start_close(server)}) {
    CHECK(await(closed).error() != asio::error::timed_out);
  }
}

TEST_CASE_FIXTURE(Streams, "an end that has shut down receiving reads eof, and can still write") {
  server.shutdown(Stream::shutdown_receive);
  CHECK(read_up_to(server, 1).error == asio::error::eof);
  REQUIRE(write_all(server, asio::buffer("x", 1)) == success);
  CHECK(read_up_to(client, 1).error == success);
}

TEST_CASE_FIXTURE(Streams, "a closed stream refuses all, and can connect again") {
  client.close();
  error_code error;
  client.shutdown(Stream::shutdown_both, error);
  CHECK(error == asio::error::bad_descriptor);
  CHECK(read_up_to(client, 1).error == asio::error::bad_descriptor);
  CHECK(await(start_close(client)).error() == asio::error::bad_descriptor);

  StreamAcceptor acceptor(io, {rdma_address(), 0});
  Stream accepted;
  const Outcome<> done;
  const Outcome<> connected;
  acceptor.async_accept(accepted, done);
  client.async_connect("localhost", std::to_string(acceptor.local_endpoint().port()), connected);
  REQUIRE(await(connected).error() == success);
  REQUIRE(await(done).error() == success);
  CHECK(accepted.get_executor() == acceptor.get_executor());
  check_usable(client, accepted);
}

TEST_CASE("a context that ends frees handlers that own their streams") {
  const std::string before = settled_resources();
  std::weak_ptr<Stream> watched;
  Bytes byte(1);
  {
    Streams streams;
    const auto owned = std::make_shared<Stream>(std::move(streams.server));
    watched = owned;
    owned->expires_after(1h);
    owned->async_read_some(asio::buffer(byte),
                           [owned](error_code, std::size_t) { FAIL("called"); });
  }
  CHECK(watched.expired());
  CHECK(settled_resources() == before);
}

}  // namespace asio_rdma::test
