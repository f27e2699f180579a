// What happens on hardware, and never on the software devices by themselves.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "faults/support/baseline.hpp"
#include "faults/support/link.hpp"
#include "seam/tests/like.hpp"

namespace asio_rdma::test {
namespace {

/// A connection whose ends run one at a time, and send no probes.
struct TwoContexts {
  static constexpr ConnectionOptions silent{.keepalive = 0s};

  TwoContexts() {
    const Outcome<Connection> accepted;
    acceptor.async_accept(receiving.io, accepted);
    sender = sending.value_of(sending.connect(acceptor.local_endpoint(), silent));
    receiver = sending.value_of(accepted);
  }

  Seam seam;
  Bed sending;
  Bed receiving;
  Acceptor acceptor{sending.io, {rdma_address(), 0}, silent};
  Connection sender;
  Connection receiver;
};

}  // namespace

TEST_CASE("closing succeeds although rdma_disconnect gives EINVAL") {
  const Seam seam;
  const Baseline baseline;
  const auto refuse_from = [&](std::size_t nth) {
    seam.follow(
        {.fault = {.call = "rdma_disconnect", .nth = nth, .error = EINVAL, .lasting = true}});
  };
  {
    INFO("after the peer, and twice");
    Pair pair;
    REQUIRE(pair.send(pair.client, asio::buffer("last", 4)).error() == success);
    refuse_from(2);
    REQUIRE(pair.disconnect(pair.client).error() == success);
    CHECK(text_of(pair.value_of(pair.receive(pair.server)).data()) == "last");
    CHECK(pair.receive(pair.server).error() == asio::error::eof);
    CHECK(pair.disconnect(pair.server).error() == success);
    CHECK(pair.disconnect(pair.server).error() == success);
    CHECK(seam.record().faults == 1);
  }
  {
    INFO("at both ends at once");
    Pair pair;
    refuse_from(1);
    const Outcome<> other;
    pair.server.async_disconnect(other);
    CHECK(pair.disconnect(pair.client).error() == success);
    CHECK(pair.await(other).error() == success);
    CHECK(seam.record().faults == 2);
  }
  {
    INFO("first, and the peer still hears of it");
    Pair pair({.keepalive = 0s});
    refuse_from(1);
    CHECK(pair.disconnect(pair.client).error() == success);
    CHECK(pair.receive(pair.server).error() == asio::error::eof);
  }
  baseline.check_restored();
}

TEST_CASE_FIXTURE(TwoContexts, "a completion at any point of a wake-up is not stranded") {
  const auto deliver = [&](std::string_view text) {
    CHECK(sending.send(sender, asio::buffer(text)).error() == success);
    // Its answer shows that the message has been placed, on iWARP too.
    CHECK(sending.read(sender, {}, {}).error() == success);
  };

  for (const char* call : {"ibv_get_cq_event", "ibv_req_notify_cq", "ibv_poll_cq"}) {
    CAPTURE(std::string(call));
    const Outcome<Message> first;
    const Outcome<Message> second;
    receiver.async_receive_message(first);
    receiver.async_receive_message(second);
    deliver("wakes");
    seam.follow({.interruption = {call, [&] { std::thread(deliver, "slips in").join(); }}});
    CHECK(text_of(receiving.value_of(first).data()) == "wakes");
    CHECK(text_of(receiving.value_of(second).data()) == "slips in");
  }
}

TEST_CASE("flushed sends and receives are told apart without their opcodes") {
  const Seam seam;
  Pair pair;
  const MemoryRegion closed = region_with(ProtectionDomain(pair.server.device()), Bytes(8));
  Bytes fetched(8);
  const Outcome<Message> received;
  const Sized refused;
  const std::vector<Sized> flushed(5);
  pair.client.async_receive_message(received);
  pair.client.async_read(asio::buffer(fetched), closed.remote(), refused);
  for (const Sized& each : flushed) pair.client.async_send(asio::buffer("late", 4), each);

  const error_code error = pair.await(refused).error();
  CHECK(error == (on_iwarp() ? asio::error::connection_reset : error_code(error::remote_access)));
  for (const Sized& each : flushed) CHECK(pair.await(each).error() == error);
  CHECK(pair.await(received).error() == (on_iwarp() ? asio::error::eof : error));
  CHECK(pair.client.statistics().messages_received == 0);
  CHECK(pair.client.statistics().messages_sent == 0);
  CHECK(seam.record().failed_completions > flushed.size());
}

TEST_CASE("only the sink of a read on iWARP gets remote access that nobody asked for") {
  const Seam seam;
  Pair pair;
  pair.check_usable();
  const auto opened = [&] {
    std::vector<unsigned> access = seam.record().access;
    std::erase_if(access, [](unsigned flags) {
      return (flags & ~unsigned{IBV_ACCESS_RELAXED_ORDERING}) <= IBV_ACCESS_LOCAL_WRITE;
    });
    return access;
  };
  const Bytes bytes = pattern(300'000);
  const MemoryRegion sink = region_with(pair.client.domain(), Bytes(bytes.size()), Access::local);
  REQUIRE_FALSE(seam.record().access.empty());
  CHECK(opened().empty());

  const MemoryRegion source = region_with(pair.server.domain(), Bytes(bytes.size()));
  seam.follow({});
  REQUIRE(pair.write(pair.client, asio::buffer(bytes), source.remote()).error() == success);
  CHECK(opened().empty());

  Bytes plain(bytes.size());
  for (const asio::mutable_buffer into :
       {sink.buffer(), asio::mutable_buffer(asio::buffer(plain))}) {
    const std::size_t objects = seam.record().live_objects;
    seam.follow({});
    REQUIRE(pair.read(pair.client, into, source.remote()).error() == success);
    CHECK(bytes_of(into) == bytes);
    CHECK(opened().empty() == !on_iwarp());
    for (const unsigned flags : opened()) {
      CHECK(flags == (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
    }
    CHECK_MESSAGE(seam.record().live_objects == objects, "the access ends with the read");
  }
}

TEST_CASE_FIXTURE(TwoContexts, "a removed device's channel stays readable, and nothing spins") {
  const Outcome<Message> received;
  const Outcome<> ended;
  sender.async_receive_message(received);
  sender.async_wait_disconnect(ended);
  // The library goes on waiting for as long as any operation is pending.
  acceptor.async_accept([](error_code, Connection) {});

  const Sized sent;
  sender.async_send(asio::buffer("wakes", 5), sent);
  seam.follow({.fault = {.call = "ibv_", .error = EIO, .lasting = true}});
  CHECK(sending.await(sent).error() == error::device_removed);
  CHECK(sending.await(received).error() == error::device_removed);
  CHECK(sending.await(ended).error() == error::device_removed);
  CHECK(sending.io.run_for(200ms) < 20);
  CHECK(seam.calls("ibv_get_cq_event") == 1);
}

TEST_CASE_FIXTURE(TwoContexts, "a handshake whose completion queue fails still hears its answer") {
  Connector connector(sending.io);
  const Outcome<Connection> connected;
  connector.async_connect(acceptor.local_endpoint(), connected);
  ConnectRequest request = sending.next_request(acceptor);
  seam.follow({.fault = {.call = "ibv_get_cq_event", .error = EIO}});
  REQUIRE(sending.send(sender, asio::buffer("wakes", 5)).error() == error::device_removed);

  SUBCASE("a rejection") {
    request.reject();
    CHECK(sending.await(connected).error() == error::rejected);
  }
  SUBCASE("an acceptance") {
    request.async_accept([](error_code, Connection) {});
    Connection client = sending.value_of(connected);
    CHECK(sending.receive(client).error() == error::device_removed);
  }
}

TEST_CASE("the client's first message stands in for a lost last message of the handshake") {
  if (transport_lacks("a third handshake message")) return;
  const Seam seam({.lose_last_handshake_message = true});
  Bed bed;
  Acceptor acceptor(bed.io, {rdma_address(), 0});
  const Outcome<Connection> accepted;
  acceptor.async_accept(accepted);
  Connection client = bed.value_of(bed.connect(acceptor.local_endpoint()));
  bed.run_for(100ms);
  REQUIRE_FALSE(accepted.done());

  REQUIRE(bed.send(client, asio::buffer("first", 5)).error() == success);
  Connection server = bed.value_of(accepted);
  CHECK(seam.calls("rdma_notify") == 1);
  CHECK(text_of(bed.value_of(bed.receive(server)).data()) == "first");
  bed.check_usable(client, server);
}

TEST_CASE("a small device at either end lowers that end's limits, and the read depth of both") {
  const Link link;
  for (const bool at_server : {false, true}) {
    CAPTURE(at_server);
    const Seam seam({.limits = {.device = at_server ? Link::server_device() : Link::client_device(),
                                .queue_depth = 12,
                                .completions = 20,
                                .segments = 2,
                                .read_depth = 3,
                                .inline_size = 20}});
    Pair pair({}, {}, Link::path());
    Connection& small = at_server ? pair.server : pair.client;
    Connection& large = at_server ? pair.client : pair.server;
    CHECK(small.limits().send_depth + small.limits().receive_depth < 20);
    CHECK(small.limits().max_segments == 2);
    CHECK(small.limits().max_inline_size == 16);
    CHECK(large.limits().send_depth == ConnectionOptions().send_depth);
    CHECK(small.limits().read_depth == 2);
    CHECK(large.limits().read_depth == 2);
    pair.check_usable();

    for (const auto& [reader, owner] : {std::pair(&small, &large), std::pair(&large, &small)}) {
      const MemoryRegion source = region_with(owner->domain(), pattern(100));
      std::vector<Bytes> copies(100, Bytes(100));
      const std::vector<Sized> reads(copies.size());
      for (std::size_t index = 0; index < reads.size(); ++index) {
        reader->async_read(asio::buffer(copies[index]), source.remote(), reads[index]);
      }
      for (const Sized& each : reads) REQUIRE(pair.await(each).error() == success);
      CHECK(std::count(copies.begin(), copies.end(), pattern(100)) == 100);
    }
  }
}

TEST_CASE("a server probes before its client has sent anything, but never on iWARP hardware") {
  std::optional<Like> hardware;
  if (on_iwarp()) hardware.emplace("irdma-iwarp");
  const Seam seam;
  Pair pair({.keepalive = 0s}, {.keepalive = 10ms});
  pair.server.async_wait_disconnect([](error_code) {});
  pair.run_for(200ms);
  CHECK((seam.calls("ibv_post_send") == 0) == on_iwarp());
  REQUIRE(pair.send(pair.client, asio::buffer("first", 5)).error() == success);
  pair.run_until([&] { return pair.server.statistics().probes_sent != 0; });

  Pair unused;
  seam.follow({});
  CHECK(unused.disconnect(unused.server).error() == success);
  CHECK(seam.calls("ibv_post_send") == 0);
}

TEST_CASE("a datagram that cannot leave the host says so, also if only a flush shows") {
  if (transport_lacks("datagrams")) return;
  const std::string removal = "ip address delete 192.0.2.50/32 dev d0";
  const Change added("ip address add 192.0.2.50/32 dev d0", removal + " 2>/dev/null");
  const asio::ip::address spare = asio::ip::make_address("192.0.2.50");
  wait_until_usable(spare);
  const Seam seam({.settings = {.flush_hides_status = true}});
  Bed bed;
  DatagramSocket sender(bed.io, {spare, 0});
  const DatagramSocket receiver(bed.io, {rdma_address(), 0});
  const Outcome<DatagramPeer> resolved;
  sender.async_resolve(receiver.local_endpoint(), resolved);
  const DatagramPeer peer = bed.value_of(resolved);
  // This makes the address handle, which would fail before any work request does.
  const Sized first;
  sender.async_send_to(asio::buffer("sent", 4), peer, first);
  REQUIRE(bed.value_of(first) == 4);
  shell(removal);
  const Sized sent;
  sender.async_send_to(asio::buffer("lost", 4), peer, sent);
  CHECK(bed.await(sent).error() == asio::error::network_unreachable);
  CHECK_CONTAINS(sender.diagnostic(), "no route");
  CHECK(seam.record().failed_completions != 0);
}

}  // namespace asio_rdma::test
