// Sockets that must outlast a slow link or a failure elsewhere, and must not outlast a dead path.

#include <unistd.h>

#include "faults/server.hpp"
#include "faults/support/child.hpp"
#include "support/message_sockets.hpp"
#include "support/streams.hpp"

namespace asio_rdma::test {

TEST_CASE("on TCP a half-close after the path has died does not leave a read waiting") {
  const FallbackOptions tcp{.policy = TransportPolicy::tcp_only};
  // Without keepalive, only the unanswered end of sending can tell.
  Streams streams({.send_timeout = 500ms, .keepalive = 0s, .fallback = tcp});
  const MessageOptions options{.send_timeout = 500ms, .keepalive = 0s, .fallback = tcp};
  MessageSockets sockets(options);
  sockets.check_usable();
  sockets.run_for(500ms);  // Outlasts the watch on the earlier sends.
  const Change dead("tc qdisc replace dev lo root netem loss 100%", "tc qdisc delete dev lo root");
  streams.client.shutdown(Stream::shutdown_send);
  CHECK(streams.read_up_to(streams.client, 1).error == asio::error::timed_out);
  sockets.client.shutdown(MessageSocket::shutdown_send);
  CHECK(sockets.error_of_receive(sockets.client) == asio::error::timed_out);
}

TEST_CASE("a transfer that takes longer than send_timeout is no stall while it moves") {
  constexpr std::size_t size = 1536 << 10;
  constexpr Tuning patient{.ack_timeout = 8s};
  const Change windows = small_tcp_windows();
  Link link;
  const MessageOptions options{.send_timeout = 2500ms, .tuning = patient};
  MessageSockets sockets(options, options, Link::path());
  Streams streams({.receive_buffer_size = 4 * size,
                   .send_buffer_size = size,
                   .send_timeout = 2500ms,
                   .tuning = patient},
                  Link::path());
  link.impair("rate 4mbit");

  const Sized sent = sockets.start_send(sockets.client, size);
  sockets.check_has(sockets.start_receive(sockets.server, size), size);
  CHECK(sockets.await(sent).error() == success);

  const Bytes bytes = pattern(size);
  const Sized written = Streams::start_write(streams.client, asio::buffer(bytes));
  CHECK((streams.read_up_to(streams.server, size).bytes == bytes));
  CHECK(streams.await(written).error() == success);
  CHECK(streams.await(Streams::start_close(streams.client)).error() == success);
}

TEST_CASE("close() amid a large receive delivers the completed sends over a link with delay") {
  Link link;
  MessageSockets sockets({}, {}, Link::path());
  link.impair("delay 10ms");
  sockets.start_send(sockets.client, 8 << 20);
  const MessageSockets::Transfer large = sockets.start_receive(sockets.server, 8 << 20);
  while (bytes_of(asio::buffer(*large.bytes, 8)) == Bytes(8)) sockets.run_for(1ms);
  for (std::size_t size = 400; size < 406; ++size) {
    sockets.value_of(sockets.start_send(sockets.server, size));
  }
  REQUIRE_FALSE(large.done());
  sockets.server.close();
  for (std::size_t size = 400; size < 406; ++size) sockets.check_receives(sockets.client, size);
}

TEST_CASE("close() amid a large send delivers the completed one before it") {
  const Bytes first = pattern(2 << 20);
  const MessageOptions options = either_way();
  Link link;
  MessageSockets sockets(options, options, Link::path());
  link.impair("delay 10ms");
  const MessageSockets::Transfer received = sockets.start_receive(sockets.server, first.size());
  sockets.start_receive(sockets.server, 8 << 20);
  sockets.client.async_send(asio::buffer(first), [&](error_code error, std::size_t) {
    CHECK(error == success);
    sockets.client.close();
  });
  sockets.start_send(sockets.client, 8 << 20);
  REQUIRE(sockets.await(received).error() == success);
  CHECK((received.moved() == first));
}

TEST_CASE("a write that waits for the send buffer's change goes on behind a small answer") {
  Link link;
  // No deadline may wake the stream.
  Streams streams({.send_timeout = 0s, .keepalive = 0s, .tuning = {.ack_timeout = 8s}},
                  Link::path());
  const Bytes bytes = pattern(100'000);
  const std::size_t idle = streams.client.statistics().pinned_bytes;
  while (streams.client.statistics().pinned_bytes == idle) {
    const Sized written = Streams::start_write(streams.client, asio::buffer(bytes));
    streams.read_up_to(streams.server, bytes.size());
    streams.value_of(written);
  }
  // Nor may the peer, by giving its ring back.
  streams.server.set_option(Stream::receive_buffer_size(4096));
  while (streams.server.statistics().pinned_bytes != idle) streams.run_for(10ms);
  streams.check_usable();
  REQUIRE(streams.write_all(streams.server, asio::buffer("x", 1)) == success);
  streams.run_until([&] { return streams.client.available() == 1; });

  link.impair("delay 700ms");
  REQUIRE(streams.write_all(streams.client, asio::buffer(bytes, 1000)) == success);
  streams.read_up_to(streams.client, 1);
  REQUIRE(streams.write_all(streams.client, asio::buffer(bytes, 10)) == success);
  streams.client.set_option(Stream::send_buffer_size(4096));
  streams.run_for(600ms);  // The large buffer is recalled while the first write is in flight.
  CHECK(streams.write_all(streams.client, asio::buffer(bytes, 1000)) == success);
  link.repair();
  CHECK(streams.read_up_to(streams.server, 2010).bytes.size() == 2010);
}

TEST_CASE("after a change of user, a server that prefers RDMA still serves by TCP") {
  // librdmacm does not free an id that the kernel refuses to destroy.
  if (!in_new_process_with("TEST_CHANGING_USER", "LSAN_OPTIONS=detect_leaks=0")) return;
  const StreamOptions both{
      .fallback = {.policy = TransportPolicy::prefer_rdma, .head_start = 1h, .iwarp_port = 18'777}};
  Streams server({.fallback = {.policy = TransportPolicy::tcp_only}});
  StreamAcceptor acceptor(server.io, {rdma_address(), 0}, both);
  REQUIRE(acceptor.rdma_status() == success);
  // A request by RDMA makes the server read its event channel, which then fails.
  Bed far;
  bool has_asked = false;
  set_trace(far.io, [&](const TraceEvent& event) { has_asked |= event.name == "rdma_connect"; });
  Stream by_rdma(far.io, both);
  by_rdma.async_connect(acceptor.local_endpoint(), [](error_code) {});
  far.run_until([&] { return has_asked; });

  REQUIRE(setuid(65534) == 0);
  const Outcome<Stream> accepted;
  acceptor.async_accept(accepted);
  while (!acceptor.rdma_status() && !accepted.done()) server.run_for(1ms);
  CHECK(acceptor.rdma_status() == error::user_changed);
  server.check_usable();
  Stream by_tcp(server.io, {.fallback = {.policy = TransportPolicy::tcp_only}});
  by_tcp.async_connect(acceptor.local_endpoint(), Outcome<>());
  Stream served = server.value_of(accepted);
  server.check_usable(by_tcp, served);
}

}  // namespace asio_rdma::test
