// Calls and completions that take their time.

#include "faults/support/link.hpp"
#include "seam/tests/like.hpp"
#include "support/message_sockets.hpp"
#include "support/streams.hpp"
#include "support/two_contexts.hpp"

namespace asio_rdma::test {

TEST_CASE("the loop runs on, and connects, while rdma_destroy_id waits") {
  const Seam seam;
  {
    Pair pair;
    Streams streams;
    MessageSockets sockets;
    seam.follow({.settings = {.destroying_peers_id = Metronome::stall}});
    const Metronome metronome(pair.io);
    pair.client.close();
    CHECK(pair.receive(pair.server).error() == asio::error::eof);
    const Outcome<> stream_closed = Streams::start_close(streams.server);
    CHECK(streams.await(Streams::start_close(streams.client)).error() == success);
    CHECK(streams.await(stream_closed).error() == success);
    sockets.client.abort();
    CHECK(sockets.error_of_receive(sockets.server) == asio::error::connection_reset);

    Acceptor acceptor(pair.io, {rdma_address(), 0});
    Connector connector(pair.io);
    const Outcome<Connection> refused;
    connector.async_connect(acceptor.local_endpoint(), refused);
    pair.next_request(acceptor).reject("no");
    CHECK(pair.await(refused).error() == error::rejected);
    Pair other;
    other.check_usable();
    metronome.check_on_time();
    seam.follow({});
  }
  settled_resources();
}

TEST_CASE("a client that sends at once brings no rdma_notify") {
  const Seam seam;
  Bed accepting;
  Bed connecting;
  Acceptor acceptor(accepting.io, {rdma_address(), 0});
  for (int round = 0; round < 20; ++round) {
    const Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    Connector connector(connecting.io);
    const Outcome<Connection> connected;
    connector.async_connect(acceptor.local_endpoint(), connected);
    while (!connected.done()) {
      accepting.run_for(1ms);
      connecting.run_for(1ms);
    }
    REQUIRE(connecting.send(connected.result(), {}).error() == success);
    Connection server = accepting.value_of(accepted);
    const Outcome<Message> received;
    server.async_receive_message(received);
    // Soft-iWARP may overlook the message until the client's next packet.
    run_both_until(accepting, connecting, [&] { return received.done(); });
    CHECK(received.error() == success);
  }
  CHECK(seam.calls("rdma_notify") == 0);
}

TEST_CASE("small answers on both sides of a pending probe do not overrun the send queue") {
  if (transport_lacks("unsignalled answers")) return;
  constexpr std::size_t run = 15;
  Link link;
  const Seam seam;
  Streams streams({.tuning = {.ack_timeout = 1s}}, Link::path());
  streams.check_usable();
  REQUIRE(streams.write_all(streams.server, asio::buffer(pattern(2 * run))) == success);
  Bytes nothing(1);
  const Sized waiting = Streams::start_read(streams.server, nothing);
  streams.run_for(200ms);
  streams.server.cancel();
  streams.await(waiting);
  link.black_out();

  // Each run of echoes leaves the stream idle, and so is followed by a probe.
  std::array<char, 1> byte{};
  std::size_t echoed = 0;
  std::function<void()> echo = [&] {
    streams.client.async_read_some(asio::buffer(byte), [&](error_code, std::size_t) {
      streams.client.async_write_some(asio::buffer(byte), [&](error_code, std::size_t) {
        if (++echoed % run != 0) echo();
      });
    });
  };
  for (const std::size_t goal : {run, 2 * run}) {
    echo();
    streams.run_until([&] { return echoed == goal; });
  }
  Bytes expected = pattern(2 * run);
  const Bytes bulk = pattern(64 << 10);
  expected.insert(expected.end(), bulk.begin(), bulk.end());
  const std::uint64_t sent = streams.client.statistics().bytes_sent;
  Streams::start_write(streams.client, asio::buffer(bulk));
  streams.run_until([&] { return streams.client.statistics().bytes_sent != sent; });
  link.repair();
  CHECK((streams.read_up_to(streams.server, expected.size()).bytes == expected));
}

}  // namespace asio_rdma::test
