// Faults that look like others, and what each end can tell of them.

#include "faults/server.hpp"
#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

/// Jumbo frames at the client's end of the link, and not at the server's.
///
/// Soft-RoCE repeats without a pause a packet that the network stack refuses, and Linux 6.1 can
/// lock up that way. So the link has a delay, after which a packet is lost in silence, and on RoCE
/// the server sends nothing large.
struct UnequalMtus {
  UnequalMtus() {
    link.impair("delay 1ms");
    wait_for([] {
      const std::vector<Device> all = devices();
      return std::any_of(all.begin(), all.end(), [](const Device& device) {
        return device.name() == Link::client_device() && device.ports()[0].mtu == 4096;
      });
    });
  }

  Link link;
  Change jumbo{"ip link set v0 mtu 9000", "ip link set v0 mtu 1500"};
};

constexpr const char* both_mtus = "path MTU is 4096, but this end's port has an MTU of 1024";

/// The receiver waits as long as a plain verbs program, which keeps rdma_cm's default.
constexpr Tuning rdma_cm_rnr_delay{.peer_rnr_delay = 655ms};

Outcome<> await_end(Bed& bed, Connection& connection) {
  const Outcome<> ended;
  connection.async_wait_disconnect(ended);
  return bed.await(ended);
}

}  // namespace

TEST_CASE("a peer with rdma_cm's RNR delay that posts no receive is not called unreachable") {
  if (transport_lacks("RNR retry")) return;
  for (const Clock::duration limit : {Clock::duration(0s), Clock::duration(30s)}) {
    Pair pair({.send_timeout = limit, .tuning = {.ack_timeout = 200ms}},
              {.receive_depth = 0, .tuning = rdma_cm_rnr_delay});
    CHECK(pair.send(pair.client, asio::buffer("x", 1)).error() == error::peer_not_receiving);
    CHECK_CONTAINS(pair.client.diagnostic(), "RNR NAKs");
  }
}

TEST_CASE("where the retries run out too soon to count RNR NAKs, both causes are named") {
  if (transport_lacks("RNR retry")) return;
  Pair pair({.tuning = {.ack_timeout = 4ms}}, {.receive_depth = 0, .tuning = rdma_cm_rnr_delay});
  CHECK(pair.send(pair.client, asio::buffer("x", 1)).error() != success);
  CHECK_CONTAINS(pair.client.diagnostic(), "not receiving");
}

TEST_CASE("a dead host is not taken for a peer that is not receiving") {
  if (transport_lacks("RNR retry")) return;
  Link link;
  Pair pair({.tuning = {.ack_timeout = 200ms}}, {.receive_depth = 1}, Link::path());
  // The port has counted RNR NAKs before.
  for (int count = 0; count < 2; ++count) pair.client.async_send(asio::const_buffer(), Sized());
  pair.run_for(50ms);
  for (int count = 0; count < 2; ++count) pair.value_of(pair.receive(pair.server));
  link.black_out();
  CHECK(pair.send(pair.client, asio::buffer("x", 1)).error() == error::peer_unreachable);
  CHECK(pair.client.diagnostic().find("RNR") == std::string::npos);
}

TEST_CASE_FIXTURE(UnequalMtus,
                  "with unequal MTUs a large transfer works, or its error names them") {
  const Bytes bytes = pattern(2048);
  for (const bool from_client : {true, false}) {
    if (!from_client && !on_iwarp()) continue;
    for (const bool as_write : {true, false}) {
      CAPTURE(from_client);
      CAPTURE(as_write);
      // One of each pair fails by its retries, and the other by send_timeout.
      const ConnectionOptions options =
          as_write ? impatient : ConnectionOptions{.send_timeout = 1s};
      Pair pair(options, options, Link::path());
      pair.check_usable();
      Connection& sender = from_client ? pair.client : pair.server;
      Connection& receiver = from_client ? pair.server : pair.client;
      const MemoryRegion target = region_with(receiver.domain(), Bytes(bytes.size()));
      const Sized sent = as_write ? pair.write(sender, asio::buffer(bytes), target.remote())
                                  : pair.send(sender, asio::buffer(bytes));
      if (on_iwarp()) {
        CHECK(sent.error() == success);
        CHECK(pair.disconnect(sender).error() == success);
        continue;
      }
      CHECK(sent.error() != success);
      await_end(pair, receiver);
      CHECK_CONTAINS(pair.server.diagnostic(), both_mtus);
      CHECK_CONTAINS(pair.client.diagnostic(), "MTU below the path MTU of 4096");
    }
  }
}

TEST_CASE_FIXTURE(UnequalMtus, "with unequal MTUs a stream works, or its errors name them") {
  const Bytes bytes = pattern(2048);
  Streams streams({.send_timeout = 1s}, Link::path());
  streams.check_usable();
  Bytes answer(1);
  const Sized answered = Streams::start_read(streams.client, answer);
  REQUIRE(streams.write_all(streams.client, asio::buffer(bytes)) == success);
  CHECK((streams.read_up_to(streams.server, bytes.size()).bytes == bytes) == on_iwarp());
  if (on_iwarp()) return;
  CHECK(streams.await(answered).error() != success);
  CHECK_CONTAINS(streams.client.diagnostic(), "MTU below the path MTU of 4096");
  CHECK_CONTAINS(streams.server.diagnostic(), both_mtus);
}

TEST_CASE("direct connections with two different mtus name that option") {
  if (transport_lacks("connections without rdma_cm")) return;
  for (const bool larger_reads : {true, false}) {
    Bed bed;
    const ConnectionOptions options{.send_timeout = 1s};
    DirectConnector first(bed.io, rdma_device(), {.mtu = larger_reads ? 2048U : 512U}, options);
    DirectConnector second(bed.io, rdma_device(), {.mtu = 1024}, options);
    Connection reader = first.connect(second.local_address());
    const Connection other = second.connect(first.local_address());
    const MemoryRegion source = region_with(other.domain(), pattern(8192));
    Bytes bytes(8192);
    if (bed.read(reader, asio::buffer(bytes), source.remote()).error()) {
      CHECK_CONTAINS(reader.diagnostic(), "the same mtu");
    } else {
      CHECK((bytes == pattern(8192)));
    }
  }
}

TEST_CASE("a receiver that pipelined sends have overrun says so, though it kept receiving") {
  Pair pair({.send_depth = 256}, {.receive_depth = 16});
  for (int count = 0; count < 1000; ++count) pair.client.async_send(asio::buffer("x", 1), Sized());
  pair.client.async_disconnect(Outcome<>());
  // Receives are pending, so each buffer is posted again as soon as its message is seen.
  std::array<char, 1> byte{};
  const std::vector<Sized> receives(1001);
  for (const Sized& each : receives) pair.server.async_receive(asio::buffer(byte), each);
  CHECK(pair.await(receives.back()).error() == asio::error::eof);
  if (on_iwarp()) {
    CHECK(receives[999].error() == asio::error::eof);
    CHECK_CONTAINS(pair.server.diagnostic(), "all 16 receive buffers");
  } else {
    CHECK(receives[999].error() == success);
  }
}

TEST_CASE("an end whose memory the peer wrote to with a dead key says so, however late it looks") {
  for (const bool shares_receives : {false, true}) {
    for (const bool waits_early : {false, true}) {
      CAPTURE(shares_receives);
      CAPTURE(waits_early);
      Bed writing;
      Bed late;
      Acceptor acceptor(writing.io, {rdma_address(), 0}, {.shared_receive_queue = shares_receives});
      const Outcome<Connection> accepted;
      acceptor.async_accept(late.io, accepted);
      Connection writer = writing.value_of(writing.connect(acceptor.local_endpoint()));
      Connection target = writing.value_of(accepted);
      const Outcome<> ended;
      if (waits_early) target.async_wait_disconnect(ended);

      const RemoteBuffer dead = region_with(target.domain(), Bytes(8)).remote();
      const Sized written = writing.write(writer, asio::buffer("12345678", 8), dead);
      await_end(writing, writer);
      CHECK_CONTAINS(writer.diagnostic(), "key");
      if (!on_iwarp()) {
        CHECK(written.error() == error::remote_access);
        CHECK_CONTAINS(writer.diagnostic(), "or its process ended");
      }
      writer.close();

      if (!waits_early) target.async_wait_disconnect(ended);
      CHECK(late.await(ended).error() == (on_iwarp() ? success : asio::error::connection_reset));
      CHECK_CONTAINS(target.diagnostic(), on_iwarp() ? "the peer uses a key" : "wrong key");
    }
  }
}

TEST_CASE("a peer that leaves in order is not said to have been terminated") {
  for (const bool client_leaves : {true, false}) {
    Pair pair;
    pair.check_usable();
    CHECK(pair.disconnect(client_leaves ? pair.client : pair.server).error() == success);
    Connection& left = client_leaves ? pair.server : pair.client;
    CHECK(await_end(pair, left).error() == success);
    CHECK_CONTAINS(left.diagnostic(), "disconnected, or its process ended");
    CHECK(left.diagnostic().find("receive buffers here") == std::string::npos);
  }
}

}  // namespace asio_rdma::test
