// What counts as proof that transfers arrive, and that a peer is alive.

#include "faults/server.hpp"
#include "support/message_sockets.hpp"
#include "support/streams.hpp"

namespace asio_rdma::test {

TEST_CASE("no disconnect succeeds behind a transfer that the peer refused") {
  for (const bool hears_of_end_first : {false, true}) {
    for (const std::string mistake : {"a dead key", "an oversized send", "an overrun"}) {
      if (mistake == "an overrun" && !on_iwarp()) continue;
      CAPTURE(hears_of_end_first);
      CAPTURE(mistake);
      Pair pair({}, {.receive_depth = 1, .receive_buffer_size = 100});
      const Bytes bytes = pattern(101);
      Sized last;
      if (mistake == "a dead key") {
        const RemoteBuffer dead = region_with(pair.server.domain(), bytes).remote();
        last = pair.write(pair.client, asio::buffer(bytes), dead);
      } else if (mistake == "an oversized send") {
        last = pair.send(pair.client, asio::buffer(bytes));
      } else {
        for (int count = 0; count < 2; ++count) last = pair.send(pair.client, {});
      }
      if (hears_of_end_first) CHECK(pair.receive(pair.client).error() != success);
      CHECK(pair.disconnect(pair.client).error() ==
            (last.error() ? last.error() : error::delivery_unknown));
    }
  }
}

TEST_CASE("on iWARP a socket's close has no proof if the peer has aborted unheard") {
  if (device_lacks("completions that are only local", on_iwarp())) return;
  const auto check = [](auto& ends) {
    ends.check_usable();
    Link link;
    link.impair("delay 100ms");
    const Clock::time_point start = Clock::now();
    ends.server.abort();
    const Outcome<> closed = ends.start_close(ends.client);
    ends.run_for(0s);
    const bool may_have_heard = Clock::now() - start >= 100ms;
    const error_code error = ends.await(closed).error();
    CHECK_MESSAGE((error == error::delivery_unknown ||
                   (may_have_heard && error == asio::error::connection_reset)),
                  error.message());
  };
  Streams streams;
  check(streams);
  MessageSockets sockets;
  check(sockets);
}

TEST_CASE("sockets that close at the same time both succeed") {
  const auto check = [](auto ends) {
    ends->check_usable();
    const Outcome<> first = ends->start_close(ends->client);
    const Outcome<> second = ends->start_close(ends->server);
    CHECK(ends->await(first).error() == success);
    CHECK(ends->await(second).error() == success);
  };
  for (int round = 0; round < 5; ++round) {
    check(std::make_unique<Streams>());
    check(std::make_unique<MessageSockets>());
  }
}

TEST_CASE("a server notices the dead path of a client that has never sent") {
  if (device_lacks("a way to probe first", !on_iwarp() || rdma_device().driver() == "siw")) return;
  Link link;
  Pair pair({.keepalive = 0s}, impatient, Link::path());
  const Outcome<Message> received;
  pair.server.async_receive_message(received);
  link.black_out();
  const Clock::time_point start = Clock::now();
  CHECK(pair.await(received).error() == silence());
  CHECK(Clock::now() - start < 1s + impatient.keepalive + impatient.send_timeout + slack);
}

// With the default send_timeout, this is as if the link carried 40 kB/s.
TEST_CASE("a large write or read that moves slowly is no stall") {
  constexpr std::size_t size = 2 << 20;
  const Change windows = small_tcp_windows();
  Link link;
  Pair pair({.send_timeout = 2500ms, .tuning = {.ack_timeout = 8s}}, {}, Link::path());
  const MemoryRegion near = region_with(pair.client.domain(), pattern(size));
  const MemoryRegion far = region_with(pair.server.domain(), Bytes(size));
  const MemoryRegion sink = region_with(pair.client.domain(), Bytes(size));
  link.impair("rate 4mbit");
  REQUIRE(pair.write(pair.client, near.buffer(), far.remote()).error() == success);
  REQUIRE(pair.read(pair.client, sink.buffer(), far.remote()).error() == success);
  CHECK((bytes_of(sink.buffer()) == pattern(size)));
}

}  // namespace asio_rdma::test
