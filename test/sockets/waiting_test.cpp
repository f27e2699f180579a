// When a pending operation ends, and when it must not.

#include "support/departure.hpp"

namespace asio_rdma::test {

TEST_CASE_TEMPLATE("a receive behind another keeps its own, later expiry", Socket, Stream,
                   MessageSocket) {
  Bytes room(1);
  TwoContexts<Socket> ends;
  ends.server.expires_after(1s);
  const Sized first = begin_receive(ends.server, room);
  ends.server.expires_after(1h);
  const Sized second = begin_receive(ends.server, room);
  ends.far.value_of(begin_send(ends.client, asio::buffer("a", 1)));
  CHECK(ends.near->await(first).error() == success);
  ends.near->run_for(1100ms);
  REQUIRE_FALSE(second.done());
  ends.far.value_of(begin_send(ends.client, asio::buffer("b", 1)));
  CHECK(ends.near->await(second).error() == success);
}

TEST_CASE_TEMPLATE("a send behind another keeps its own, earlier expiry", Socket, Stream,
                   MessageSocket) {
  const Bytes large(1 << 20);
  TwoContexts<Socket> ends;
  ends.server.expires_after(1h);
  for (int count = 0; count < 300; ++count) begin_send(ends.server, asio::buffer(large));
  ends.server.expires_after(50ms);
  CHECK(ends.near->await(begin_send(ends.server, asio::buffer(large))).error() ==
        asio::error::timed_out);
  CHECK_CONTAINS(ends.server.diagnostic(), "expiry");
}

TEST_CASE("on TCP a stall within the first message does not wait for connect_timeout") {
  const MessageOptions options{.connect_timeout = 1h,
                               .send_timeout = 200ms,
                               .fallback = {.policy = TransportPolicy::tcp_only}};
  Bytes large(32 << 20);
  TwoContexts<MessageSocket> ends(options);
  MessageSocket receiver(ends.far.io, options);
  const Outcome<> connected;
  receiver.async_connect(ends.acceptor->local_endpoint(), connected);
  const Sized received = begin_receive(receiver, large);
  ends.far.value_of(connected);

  const Outcome<MessageSocket> accepted;
  ends.acceptor->async_accept(accepted);
  MessageSocket sender = ends.near->value_of(accepted);
  const Bytes ones(large.size(), 1);
  begin_send(sender, asio::buffer(ones));
  for (; large[0] == 0; ends.far.run_for(1ms)) ends.near->run_for(1ms);
  CHECK(ends.far.await(received).error() == asio::error::timed_out);
  CHECK_CONTAINS(receiver.diagnostic(), "send_timeout");
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
TEST_CASE("a read or a write of null_buffers waits for readiness, and moves nothing") {
  TwoContexts<Stream> ends;
  const Sized readable;
  ends.server.async_read_some(asio::null_buffers(), readable);
  ends.near->run_for(50ms);
  REQUIRE_FALSE(readable.done());

  // Whenever the stream says that it is writable, a write must not wait for the reader.
  const Bytes source = pattern(on_tcp() ? 16 << 20 : 1 << 20);
  std::size_t accepted = 0;
  Sized writable;
  for (;; writable = {}) {
    ends.client.async_write_some(asio::null_buffers(), writable);
    if (!completes_soon(writable, ends.far, *ends.near) && accepted != 0) break;
    REQUIRE(ends.far.value_of(writable) == 0);
    REQUIRE(accepted < source.size());
    const Sized written = begin_send(ends.client, asio::buffer(source) + accepted);
    ends.run_both_until([&] { return written.done(); });
    accepted += ends.far.value_of(written);
  }
  CHECK(ends.near->value_of(readable) == 0);

  Bytes bytes(accepted);
  const Sized filled;
  asio::async_read(ends.server, asio::buffer(bytes), filled);
  ends.run_both_until([&] { return filled.done() && writable.done(); });
  CHECK(writable.error() == success);
  CHECK((bytes == pattern(accepted)));
}
#pragma GCC diagnostic pop

}  // namespace asio_rdma::test
