// A listener's address moves to another device, goes away, or is link-local.

#include <net/if.h>

#include <algorithm>

#include "faults/server.hpp"
#include "faults/support/child.hpp"

namespace asio_rdma::test {
namespace {

/// Listeners of every kind on one address.
struct Listeners : Bed {
  explicit Listeners(const asio::ip::address& own) : address(wait_until_usable(own)) {
    if (!on_iwarp()) datagrams.emplace(io, asio::ip::udp::endpoint(address, 0));
  }

  static Device device_of(const asio::ip::address& own) {
    for (const Device& device : devices()) {
      const auto addresses = device.addresses();
      if (std::count(addresses.begin(), addresses.end(), own) != 0) return device;
    }
    return {};
  }

  static asio::ip::address wait_until_usable(const asio::ip::address& own) {
    wait_for([&] { return static_cast<bool>(device_of(own)); });
    return own;
  }

  /// Clients that come while a listener is on its way are turned away, and try again.
  template <class Attempt>
  void until_success(Attempt attempt) {
    wait_for([&] { return attempt() == success || (run_for(50ms), false); });
  }

  void check_all_serve_on(const std::string& device) {
    wait_for([&] { return device_of(address).name() == device; });
    const Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    Outcome<Connection> connected;
    until_success([&] { return (connected = connect(acceptor.local_endpoint())).error(); });
    Connection server = value_of(accepted);
    CHECK(server.domain().device().name() == device);
    check_usable(connected.result(), server);

    const Outcome<Stream> stream_accepted;
    stream_acceptor.async_accept(stream_accepted);
    Stream stream(io);
    until_success([&] {
      const Outcome<> outcome;
      (stream = Stream(io)).async_connect(stream_acceptor.local_endpoint(), outcome);
      return await(outcome).error();
    });
    CHECK(value_of(stream_accepted).remote_endpoint() == stream.local_endpoint());
    if (datagrams) CHECK(text_of(datagram_to(datagrams->local_endpoint()).data()) == "ping");
  }

  Datagram datagram_to(const asio::ip::udp::endpoint& server, DatagramSocket* receiver = nullptr) {
    DatagramSocket client(io, {address, 0});
    Outcome<DatagramPeer> found;
    until_success([&] {
      client.async_resolve(server, found = {});
      return await(found).error();
    });
    CHECK(found.result().address() == address);
    const Outcome<Datagram> received;
    (receiver != nullptr ? *receiver : *datagrams).async_receive_message(received);
    client.async_send_to(asio::buffer("ping", 4), found.result(), Sized());
    return value_of(received);
  }

  asio::ip::address address;
  Acceptor acceptor{io, {address, 0}};
  StreamAcceptor stream_acceptor{io, {address, 0}};
  std::optional<DatagramSocket> datagrams;
};

/// Runs a command now, and another at the end of its life.
class Arrangement {
 public:
  Arrangement(const std::string& command, std::string undo) : undo_(std::move(undo)) {
    shell(command);
  }
  Arrangement(const Arrangement&) = delete;
  Arrangement& operator=(const Arrangement&) = delete;
  ~Arrangement() { Child({"sh", "-c", undo_}).wait(); }

 private:
  std::string undo_;
};

void check_follows_bond(const std::string& fail_over_mac) {
  if (transport_lacks("a table of GIDs that moves with a bond's active link")) return;
  // A device's removal waits for every process that has listed it.
  if (!in_new_process_with("TEST_WITH_BOND")) {
    shell(
        "printf 'link delete %s\\n' slave0 slave1 | rdma -b - && "
        "printf 'link delete %s\\n' bond7 s0 s1 | ip -batch -");
    return;
  }
  shell(
      "modprobe bonding max_bonds=0 && "
      "ip link add bond7 type bond mode active-backup fail_over_mac " +
      fail_over_mac +
      " && "
      "for n in 0 1; do ip link add s$n type dummy && ip link set s$n master bond7 && "
      "rdma link add slave$n type rxe netdev s$n || exit; done && "
      "ip link set bond7 up && ip address add 198.51.100.7/24 dev bond7");
  Listeners listeners(asio::ip::make_address("198.51.100.7"));
  listeners.check_all_serve_on("slave0");
  for (int round = 1; round <= std::max(repetitions(20), 2); ++round) {
    const std::string active = std::to_string(round % 2);
    shell("ip link set bond7 type bond active_slave s" + active);
    listeners.check_all_serve_on("slave" + active);
  }
}

}  // namespace

TEST_CASE("listeners follow a bond that fails over, again and again") {
  check_follows_bond("active");
}

TEST_CASE("listeners follow a bond that keeps its link address, of which rdma_cm says nothing") {
  check_follows_bond("none");
}

TEST_CASE("listeners say that their address is gone, and serve where it comes back") {
  const Link link;
  const Arrangement added("ip address add 198.51.100.8/32 dev v1",
                          "ip address delete 198.51.100.8/32 dev v0");
  Listeners listeners(asio::ip::make_address("198.51.100.8"));
  const Outcome<Connection> accepted;
  const Outcome<ConnectRequest> requested;
  const Outcome<Stream> stream_accepted;
  const Outcome<Datagram> received;
  listeners.acceptor.async_accept(accepted);
  listeners.acceptor.async_next_request(requested);
  listeners.stream_acceptor.async_accept(stream_accepted);
  if (listeners.datagrams) listeners.datagrams->async_receive_message(received);

  shell("ip address delete 198.51.100.8/32 dev v1");
  const auto check_told = [&](const auto& outcome, const auto& teller) {
    CHECK(listeners.await(outcome).error() == error::address_not_rdma);
    CHECK_CONTAINS(teller.diagnostic(), "nobody can reach 198.51.100.8");
  };
  check_told(accepted, accepted.result());
  check_told(requested, requested.result());
  check_told(stream_accepted, stream_accepted.result());
  if (listeners.datagrams) check_told(received, *listeners.datagrams);
  CHECK(listeners.acceptor.is_open());

  shell("ip address add 198.51.100.8/32 dev v0");
  listeners.check_all_serve_on(Link::client_device());
}

TEST_CASE("every endpoint keeps the scope of a link-local address") {
  const Link link;
  const Arrangement added("ip address add fe80::77/64 dev v1 nodad",
                          "ip address delete fe80::77/64 dev v1");
  Listeners bed(asio::ip::make_address("fe80::77%v1"));
  REQUIRE(bed.address.to_v6().scope_id() == if_nametoindex("v1"));
  Acceptor wildcard(bed.io, {asio::ip::address_v6::any(), 0});
  const auto check_scoped = [&](const auto& end) {
    CHECK(end.local_endpoint().address() == bed.address);
    CHECK(end.remote_endpoint().address() == bed.address);
  };
  for (Acceptor* acceptor : {&bed.acceptor, &wildcard}) {
    Connector connector(bed.io);
    connector.set_source_address(bed.address);
    const Outcome<Connection> connected;
    connector.async_connect({bed.address, acceptor->local_endpoint().port()}, connected);
    ConnectRequest request = bed.next_request(*acceptor);
    check_scoped(request);
    const Outcome<Connection> accepted;
    request.async_accept(accepted);
    check_scoped(bed.value_of(connected));
    check_scoped(bed.value_of(accepted));
  }
  if (!bed.datagrams) return;

  DatagramSocket everywhere(bed.io, {asio::ip::address_v6::any(), 0});
  const std::uint16_t port = everywhere.local_endpoint().port();
  CHECK(bed.datagram_to({bed.address, port}, &everywhere).sender().address() == bed.address);

  const Device device = Listeners::device_of(bed.address);
  const std::vector<Port> ports = device.ports();
  for (const GidEntry& entry : ports.front().gids) {
    if (entry.gid != bed.address.to_v6().to_bytes()) continue;
    DirectConnector direct(bed.io, device, {.gid_index = entry.index});
    return check_scoped(direct.connect(direct.local_address()));
  }
  FAIL("the address has no GID");
}

TEST_CASE_FIXTURE(Bed, "a link-local address without a scope is told that it needs one") {
  const Endpoint bare(asio::ip::make_address("fe80::77"), 7471);
  const auto check_told = [](error_code error, const std::string& text) {
    CHECK(error == asio::error::invalid_argument);
    CHECK_CONTAINS(text, "needs a scope: write fe80::77%INTERFACE");
  };
  const Thrown thrown = thrown_by([&] { return Acceptor(io, bare); });
  check_told(thrown.code, thrown.what);
  const Outcome<Connection> connected = connect(bare);
  check_told(connected.error(), connected.result().diagnostic());

  Connector connector(io);
  connector.set_source_address(bare.address());
  const Outcome<Route> resolved;
  connector.async_resolve({rdma_address6(), 7471}, resolved);
  await(resolved);
  check_told(resolved.error(), resolved.result().diagnostic());
  if (on_iwarp()) return;

  DatagramSocket socket(io, {asio::ip::address_v6::any(), 0});
  const Outcome<DatagramPeer> found;
  socket.async_resolve({bare.address(), 7471}, found);
  await(found);
  check_told(found.error(), socket.diagnostic());
}

}  // namespace asio_rdma::test
