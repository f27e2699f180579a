// A stream on a bad link.

#include "faults/server.hpp"
#include "support/streams.hpp"

namespace asio_rdma::test {

TEST_CASE(
    "write, shut down and destroy delivers every byte, with delay and traffic the other way") {
  const Bytes bytes = pattern(stream_capacity);
  Link link;
  link.impair("delay 5ms");
  for (int round = 0; round < 4; ++round) {
    CAPTURE(round);
    Streams streams({}, Link::path());
    Stream& writer = round % 2 == 0 ? streams.client : streams.server;
    Stream& reader = round % 2 == 0 ? streams.server : streams.client;
    Streams::start_write(reader, asio::buffer(bytes));
    REQUIRE(streams.write_all(writer, asio::buffer(bytes, bytes.size() / 3)) == success);
    const Sized rest = Streams::start_write(writer, asio::buffer(bytes) + bytes.size() / 3);
    Bytes received(bytes.size() + 1);
    const Sized filled = Streams::start_read(reader, received);
    REQUIRE(streams.await(rest).error() == success);
    writer.shutdown(Stream::shutdown_send);
    writer = {};
    CHECK(streams.await(filled).error() == asio::error::eof);
    received.resize(filled.result());
    CHECK((received == bytes));
  }
}

TEST_CASE("a stream's pending read notices a dead link through keepalive") {
  Link link;
  Streams streams({.send_timeout = impatient.send_timeout,
                   .keepalive = impatient.keepalive,
                   .tuning = impatient.tuning},
                  Link::path());
  streams.check_usable();
  link.black_out();
  CHECK(streams.read_up_to(streams.server, 1).error == silence());
  CHECK_FALSE(streams.server.diagnostic().empty());
}

TEST_CASE(
    "a blocking read notices a dead link with default options, while nobody runs the context") {
  Link link;
  Streams streams({}, Link::path());
  streams.check_usable();
  link.black_out();
  const Clock::time_point start = Clock::now();
  char byte = 0;
  error_code error;
  streams.server.read_some(asio::buffer(&byte, 1), error);
  CHECK(error == silence());
  CHECK(Clock::now() - start < 60s);
}

TEST_CASE("async_close does not take silence for delivery, even after both ends have shut down") {
  Link link;
  Streams streams({.send_timeout = impatient.send_timeout, .tuning = impatient.tuning},
                  Link::path());
  streams.check_usable();
  streams.server.shutdown(Stream::shutdown_send);
  REQUIRE(streams.read_up_to(streams.client, 1).error == asio::error::eof);
  link.black_out();
  REQUIRE(streams.write_all(streams.client, asio::buffer("lost", 4)) == success);
  streams.client.shutdown(Stream::shutdown_send);
  CHECK(streams.await(Streams::start_close(streams.client)).error() == silence());
}

}  // namespace asio_rdma::test
