// Where the drivers of RoCE and InfiniBand adapters differ from Soft-RoCE.

#include <rdma/rdma_cma.h>

#include "seam/tests/like.hpp"

namespace asio_rdma::test {
namespace {

/// Two datagram sockets, of which the first has resolved the second.
struct Correspondents : Bed {
  DatagramPeer resolve() {
    const Outcome<DatagramPeer> resolved;
    sender.async_resolve(receiver.local_endpoint(), resolved);
    return value_of(resolved);
  }
  Sized start_send(std::string_view text) {
    Sized sent;
    sender.async_send_to(asio::buffer(text), peer, sent);
    return sent;
  }
  std::string next_text() {
    const Outcome<Datagram> received;
    receiver.async_receive_message(received);
    return text_of(value_of(received).data());
  }

  DatagramSocket sender{io, {rdma_address(), 0}};
  DatagramSocket receiver{io, {rdma_address(), 0}};
  DatagramPeer peer = resolve();
};

}  // namespace

TEST_CASE("MANA: a port that tells no largest message still carries sends and writes") {
  if (lacks_roce_adapters()) return;
  const Like like("mana");
  Pair pair({.tuning = {.max_inline_size = 0}});
  REQUIRE(pair.client.limits().max_message_size == 1U << 30);
  pair.check_usable();
  const Bytes bytes = pattern(100'000);
  const MemoryRegion target =
      region_with(pair.server.domain(), Bytes(bytes.size()), Access::remote_write);
  CHECK(pair.write(pair.client, asio::buffer(bytes), target.remote()).error() == success);
  CHECK((bytes_of(target.buffer()) == bytes));
}

TEST_CASE("MANA: nothing is sent inline, since the provider grants that and then ignores it") {
  if (lacks_roce_adapters()) return;
  const Like like("mana");
  Pair pair;
  CHECK(pair.client.limits().max_inline_size == 0);
  pair.check_usable();
}

TEST_CASE("MANA: memory can be opened to atomics that it lacks, and datagrams are refused") {
  if (lacks_roce_adapters()) return;
  const Like like("mana");
  const ProtectionDomain domain(rdma_device());
  CHECK(thrown_by([&] { return MemoryRegion::allocate(domain, 8, all_access); }).code == success);
  Bed bed;
  const Thrown refusal = thrown_by([&] { return DatagramSocket(bed.io, {rdma_address(), 0}); });
  CHECK(refusal.code == asio::error::operation_not_supported);
  CHECK_CONTAINS(refusal.what, "no datagrams");
}

TEST_CASE("an inline request carries the lkey of its region") {
  const Seam seam;
  Pair pair;
  const MemoryRegion region = region_with(pair.client.domain(), pattern(16));
  const std::array<asio::const_buffer, 2> halves{asio::buffer(region.buffer(), 8),
                                                 region.buffer() + 8};
  const Sized gathered;
  pair.client.async_send(halves, gathered);
  CHECK(pair.value_of(gathered) == 16);
  CHECK(pair.value_of(pair.send(pair.client, region.buffer())) == 16);
  CHECK(seam.record().inline_requests_without_lkey == 0);
}

TEST_CASE("Broadcom: too much inline data is lowered, although the refusal sets no errno") {
  if (lacks_roce_adapters()) return;
  const Like like("bnxt_re");
  Pair pair({.tuning = {.max_inline_size = 200}});
  CHECK(pair.client.limits().max_inline_size == 64);
  pair.check_usable();
}

TEST_CASE("ConnectX: a send queue that is too deep keeps its inline size and its entries") {
  if (lacks_roce_adapters()) return;
  const Like like("mlx5");
  Pair pair({.send_depth = 8192}, {});
  CHECK(pair.client.limits().send_depth == 4095);
  CHECK(pair.client.limits().max_inline_size == Tuning().max_inline_size);
  CHECK(pair.client.limits().max_segments == Tuning().max_segments);
  pair.check_usable();
}

TEST_CASE("InfiniBand: a direct connection has a GID where the port needs one") {
  if (lacks_roce_adapters()) return;
  const Like like("mlx5", {.settings = {.infiniband_virtual_function = true}});
  Bed bed;
  DirectConnector connector(bed.io, rdma_device());
  CHECK(connector.local_address().gid == rdma_device().ports()[0].gids[0].gid);
  Connection connection = connector.connect(connector.local_address());
  bed.check_usable(connection, connection);
}

TEST_CASE("InfiniBand: a direct connection joins the partition that it is given") {
  if (lacks_roce_adapters()) return;
  const Like like("mlx5", {.settings = {.infiniband_virtual_function = true}});
  Bed bed;
  const DirectConnector connector(bed.io, rdma_device(), {.pkey_index = 1});
  CHECK(like.record().pkey_index == 1);
}

TEST_CASE("E810: the LID that its RoCE port reports is not taken for InfiniBand's") {
  if (lacks_roce_adapters()) return;
  const Like like("irdma-roce");
  Bed bed;
  DirectConnector connector(bed.io, rdma_device());
  CHECK(connector.local_address().lid == 0);
  Connection connection = connector.connect(connector.local_address());
  bed.check_usable(connection, connection);
}

TEST_CASE("RoCE: resolving a datagram peer again replaces its address handle") {
  if (lacks_roce_adapters()) return;
  const Like like("mlx5");
  Correspondents ends;
  for (std::size_t round = 1; round <= 2; ++round) {
    for (int count = 0; count < 3; ++count) CHECK(ends.value_of(ends.start_send("a")) == 1);
    CHECK(like.calls("ibv_create_ah") == round);
    ends.peer = ends.resolve();
  }
}

TEST_CASE("RoCE: the loop runs on while an address handle waits for ARP") {
  if (lacks_roce_adapters()) return;
  const Like like("mlx5", {.settings = {.stall = Metronome::stall}});
  Correspondents ends;
  const Metronome metronome(ends.io);
  const std::array sends{ends.start_send("first"), ends.start_send("second")};
  SUBCASE("its datagrams then leave in order") {
    CHECK(ends.next_text() == "first");
    CHECK(ends.next_text() == "second");
    CHECK(ends.value_of(sends[1]) == 6);
  }
  SUBCASE("they can be cancelled") {
    ends.sender.cancel();
    for (const Sized& each : sends)
      CHECK(ends.await(each).error() == asio::error::operation_aborted);
  }
  SUBCASE("the socket can be closed") {
    ends.sender.close();
    for (const Sized& each : sends)
      CHECK(ends.await(each).error() == asio::error::operation_aborted);
  }
  metronome.check_on_time();
}

TEST_CASE("a connect that is rejected as stale is tried once more") {
  if (transport_lacks("stale connections")) return;
  constexpr int stale_connection = 10;
  for (const std::size_t rejections : {1U, 2U}) {
    const Seam seam({.answer = {RDMA_CM_EVENT_REJECTED, stale_connection, rejections}});
    Bed bed;
    Acceptor acceptor(bed.io, {rdma_address(), 0});
    acceptor.async_accept([](error_code, Connection) {});
    const Outcome<Connection> outcome = bed.connect(acceptor.local_endpoint());
    CHECK(seam.calls("rdma_connect") == 2);
    CHECK(outcome.error() == (rejections == 1 ? success : error::handshake_failed));
    if (rejections == 2) CHECK_CONTAINS(outcome.result().diagnostic(), "stale");
  }
}

TEST_CASE("EFA: a device without reliable connections is called unsupported") {
  if (lacks_roce_adapters()) return;
  const Like like("efa");
  CHECK(to_string(rdma_device().transport()) == "unsupported");
  Bed bed;
  const Thrown refusal = thrown_by([&] { return DirectConnector(bed.io, rdma_device()); });
  CHECK(refusal.code == asio::error::operation_not_supported);
  CHECK_CONTAINS(refusal.what, "no reliable connections");
}

TEST_CASE("when the retries run out and this end's own link is down, the error says so") {
  if (lacks_roce_adapters()) return;
  const Seam seam;
  Bed bed;
  DirectConnector connector(bed.io, rdma_device(), {}, {.tuning = {.ack_timeout = 10ms}});
  const QueuePairAddress gone = DirectConnector(bed.io, rdma_device()).local_address();
  Connection connection = connector.connect(gone);
  seam.follow({.settings = {.link_down = true}});
  CHECK(bed.send(connection, {}).error() == error::peer_unreachable);
  CHECK_CONTAINS(connection.diagnostic(), "port 1 of " + rdma_device().name() + " is down");
}

}  // namespace asio_rdma::test
