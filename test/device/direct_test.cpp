#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

struct DirectPair : Bed {
  explicit DirectPair(const DirectOptions& direct = {}, const ConnectionOptions& options = {}) {
    DirectConnector first(io, rdma_device(), direct, options);
    DirectConnector second(io, rdma_device(), direct, options);
    left = first.connect(second.local_address());
    right = second.connect(first.local_address());
  }

  Connection left;
  Connection right;
};

bool lacks_direct_connections() { return transport_lacks("connections without rdma_cm"); }

}  // namespace

TEST_CASE("a direct connection sends, writes, reads and adds, over every GID and MTU") {
  if (lacks_direct_connections()) return;
  const std::string before = settled_resources();
  std::size_t mtu = 256;
  for (const std::vector<Port> ports = rdma_device().ports(); const GidEntry& gid : ports[0].gids) {
    CAPTURE(gid.index);
    DirectPair pair(
        {.gid_index = gid.index, .mtu = std::exchange(mtu, std::min(mtu * 4, ports[0].mtu))});
    pair.check_usable(pair.left, pair.right);
    const Bytes bytes = pattern(10'000);
    const MemoryRegion remote = region_with(pair.right.domain(), Bytes(bytes.size()));
    Bytes back(bytes.size());
    CHECK(pair.write(pair.left, asio::buffer(bytes), remote.remote()).error() == success);
    CHECK(pair.read(pair.left, asio::buffer(back), remote.remote()).error() == success);
    CHECK((back == bytes));
    if (rdma_device().limits().atomics) {
      const Outcome<std::uint64_t> added;
      pair.left.async_fetch_add(remote.remote(), 0, added);
      CHECK(bytes_of(asio::buffer(&pair.await(added).result(), 8)) == pattern(8));
    }
    CHECK(pair.disconnect(pair.left).error() == success);
  }
  CHECK(settled_resources() == before);
}

TEST_CASE("without a gid_index a direct connection uses the IPv4 address, and traces each state") {
  if (lacks_direct_connections()) return;
  Bed bed;
  std::string states;
  set_trace(bed.io, [&](const TraceEvent& event) {
    CHECK_FALSE(event.purpose.empty());
    if (event.kind == TraceEvent::Kind::state) states += std::string(event.name) + " ";
  });
  DirectConnector connector(bed.io, rdma_device());
  Connection connection = connector.connect(connector.local_address());
  CHECK(states == "RESET INIT RTR RTS ");
  if (rdma_device().transport() == Transport::roce) {
    CHECK(connection.local_endpoint().address() == rdma_address());
  }
  CHECK(connection.native_handle().id == nullptr);
  bed.check_usable(connection, connection);
  CHECK(thrown_by([&] { return connector.connect(connector.local_address()); }).code ==
        asio::error::bad_descriptor);
}

TEST_CASE("a direct peer that has left shows by the default keepalive, or else at the next send") {
  if (lacks_direct_connections()) return;
  const Tuning quick{.ack_timeout = 30ms};
  DirectPair quiet({}, {.keepalive = 0s, .tuning = quick});
  quiet.right.close();
  const Outcome<Message> waiting;
  quiet.left.async_receive_message(waiting);
  CHECK(quiet.send(quiet.left, {}).error() == error::peer_unreachable);
  CHECK(quiet.await(waiting).error() == error::peer_unreachable);
  CHECK(quiet.left.statistics().probes_sent == 0);

  DirectPair probing({}, {.tuning = quick});
  probing.right.close();
  CHECK(probing.receive(probing.left).error() == error::peer_unreachable);
}

TEST_CASE("a DirectConnector names what is wrong with its options or the peer's address") {
  Bed bed;
  const auto refusal = [&](const DirectOptions& direct, const ConnectionOptions& options = {}) {
    return thrown_by([&] { return DirectConnector(bed.io, rdma_device(), direct, options); });
  };
  if (on_iwarp()) {
    CHECK(refusal({}).code == asio::error::operation_not_supported);
    CHECK_CONTAINS(refusal({}).what, "only through rdma_cm");
    return;
  }
  CHECK_CONTAINS(refusal({.port = 99}).what, "there is no port 99");
  CHECK_CONTAINS(refusal({.gid_index = 999}).what, "there is no GID 999; the port has 0");
  CHECK_CONTAINS(refusal({.pkey_index = 999}).what, "there is no P_Key index 999");
  CHECK_CONTAINS(refusal({.mtu = 1000}).what, "mtu must be");
  CHECK_CONTAINS(refusal({}, {.private_data = "x"}).what, "no private data");

  DirectConnector connector(bed.io, rdma_device());
  QueuePairAddress nowhere = connector.local_address();
  nowhere.gid = {};
  nowhere.lid = 0;
  error_code error;
  CHECK_FALSE(connector.connect(nowhere, error).is_open());
  CHECK(error == asio::error::invalid_argument);
  CHECK(connector.connect(connector.local_address(), error).is_open());
  CHECK(error == success);
}

}  // namespace asio_rdma::test
