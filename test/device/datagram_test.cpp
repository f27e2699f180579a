#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

using UdpEndpoint = asio::ip::udp::endpoint;

struct Datagrams : Bed {
  Outcome<DatagramPeer> resolve(DatagramSocket& socket, const UdpEndpoint& remote) {
    const Outcome<DatagramPeer> outcome;
    socket.async_resolve(remote, outcome);
    return await(outcome);
  }

  Sized send_to(DatagramSocket& socket, const Bytes& bytes, const DatagramPeer& peer,
                PostOptions options = {}) {
    const Sized outcome;
    socket.async_send_to(asio::buffer(bytes), peer, options, outcome);
    return await(outcome);
  }

  Datagram receive_on(DatagramSocket& socket) {
    const Outcome<Datagram> outcome;
    socket.async_receive_message(outcome);
    return value_of(outcome);
  }
};

UdpEndpoint at(const std::string& address) { return {asio::ip::make_address(address), 0}; }

}  // namespace

TEST_CASE_FIXTURE(Datagrams, "a datagram arrives without its header, and its sender is answered") {
  if (lacks_datagrams()) return;
  static_cast<void>(DatagramSocket(io, at("::")));  // The context keeps its own descriptors.
  const std::string before = settled_resources();
  const std::string v4 = rdma_address().to_string();
  std::vector<std::array<std::string, 3>> trips{
      {v4, v4, v4}, {"0.0.0.0", "::", v4}, {"127.0.0.1", "127.0.0.1", "127.0.0.1"}};
  if (!lacks_ipv6()) {
    const std::string v6 = rdma_address6().to_string();
    trips.insert(trips.end(), {{v6, v6, v6}, {"::", "::", v6}, {"0.0.0.0", v6, "127.0.0.1"}});
  }
  for (const auto& [own, bound, called] : trips) {
    const std::string trip = own + " to " + bound + " as " + called;
    INFO(trip);
    DatagramSocket client(io, at(own));
    DatagramSocket server(io, at(bound));
    const auto found = resolve(client, {at(called).address(), server.local_endpoint().port()});
    REQUIRE_MESSAGE(found.error() == success, client.diagnostic());
    const DatagramPeer peer = found.result();

    for (const std::size_t size :
         std::array<std::size_t, 4>{0, 1, 100, client.max_message_size()}) {
      CHECK(value_of(send_to(client, pattern(size), peer, {.immediate = 0x01020304})) == size);
      const Datagram request = receive_on(server);
      CHECK(bytes_of(request.data()) == pattern(size));
      CHECK(request.immediate() == 0x01020304);
      CHECK(request.sender().queue_pair_number() == client.local_queue_pair_number(peer));
      CHECK(request.sender().address() == peer.address());

      server.async_send_to(request.data(), request.sender(), Sized());
      const Datagram answer = receive_on(client);
      CHECK(bytes_of(answer.data()) == pattern(size));
      CHECK_FALSE(answer.immediate().has_value());
      CHECK((answer.sender() == peer));
      CHECK((request.sender() != peer));
    }
  }
  CHECK(settled_resources() == before);
}

TEST_CASE_FIXTURE(Datagrams, "one byte above the MTU gives message_size, and harms nothing") {
  if (lacks_datagrams()) return;
  DatagramSocket socket(io, {rdma_address(), 0});
  const DatagramPeer self = value_of(resolve(socket, socket.local_endpoint()));
  const std::size_t mtu = rdma_device().ports()[0].mtu;
  CHECK(socket.max_message_size() == mtu);
  CHECK(send_to(socket, pattern(mtu + 1), self).error() == asio::error::message_size);
  CHECK_CONTAINS(socket.diagnostic(), "exceeds the MTU of " + std::to_string(mtu));
  CHECK(send_to(socket, {}, DatagramPeer()).error() == asio::error::invalid_argument);
  DatagramSocket other(io, {rdma_address(), 0});
  CHECK(send_to(other, {}, self).error() == asio::error::invalid_argument);
  CHECK(value_of(send_to(socket, pattern(mtu), self)) == mtu);
  CHECK(bytes_of(receive_on(socket).data()) == pattern(mtu));
}

TEST_CASE_FIXTURE(Datagrams, "datagrams that find no buffer are dropped, and later ones arrive") {
  if (lacks_datagrams()) return;
  DatagramSocket client(io, {rdma_address(), 0}, {.send_depth = 2});
  DatagramSocket server(io, {rdma_address(), 0}, {.receive_depth = 3});
  const DatagramPeer peer = value_of(resolve(client, server.local_endpoint()));
  const Bytes bytes = pattern(200);
  const std::vector<Sized> sends(50);
  for (const Sized& send : sends) client.async_send_to(asio::buffer(bytes), peer, send);
  for (const Sized& send : sends) CHECK(value_of(send) == bytes.size());
  for (int count = 0; count < 3; ++count) CHECK(bytes_of(receive_on(server).data()) == bytes);

  // Some of the fifty may still have been on their way, and may push this out in turn.
  wait_for([&] {
    send_to(client, pattern(5), peer);
    return receive_on(server).data().size() == 5;
  });
}

TEST_CASE_FIXTURE(Datagrams, "a look-up fails with the reason, and can be cancelled") {
  if (lacks_datagrams()) return;
  DatagramSocket socket(io, at("0.0.0.0"), {.resolve_timeout = 1s});
  const UdpEndpoint closed = DatagramSocket(io, {rdma_address(), 0}).local_endpoint();
  DatagramSocket patient(io, at("0.0.0.0"));
  CHECK(resolve(patient, closed).error() == asio::error::connection_refused);
  if (!lacks_own_network()) {
    CHECK(resolve(patient, {at("198.51.100.9").address(), 1}).error() == error::address_not_rdma);
  }

  Bed idle;
  const DatagramSocket silent(idle.io, {rdma_address(), 0});
  CHECK(resolve(socket, silent.local_endpoint()).error() == asio::error::timed_out);
  CHECK_CONTAINS(socket.diagnostic(), "1 s (resolve_timeout)");
  CHECK(thrown_by([&] { return DatagramSocket(io, silent.local_endpoint()); }).code ==
        asio::error::address_in_use);

  for (const bool close : {false, true}) {
    const Outcome<DatagramPeer> resolved;
    const Outcome<Datagram> received;
    socket.async_resolve(silent.local_endpoint(), resolved);
    socket.async_receive_message(received);
    close ? socket.close() : socket.cancel();
    CHECK(await(resolved).error() == asio::error::operation_aborted);
    CHECK(await(received).error() == asio::error::operation_aborted);
    CHECK(socket.is_open() == !close);
  }
  CHECK(resolve(socket, closed).error() == asio::error::bad_descriptor);
}

TEST_CASE("a datagram socket exists only where the device has datagrams") {
  const bool offered = rdma_device().limits().datagrams;
  Datagram kept;
  for (const UdpEndpoint& local : {UdpEndpoint(rdma_address(), 0), at("0.0.0.0")}) {
    Datagrams bed;
    error_code error;
    DatagramSocket socket(bed.io, local, error);
    CHECK(error == (offered ? success : asio::error::operation_not_supported));
    CHECK(socket.is_open() == offered);
    if (error) continue;
    const UdpEndpoint self(rdma_address(), socket.local_endpoint().port());
    bed.send_to(socket, pattern(9), bed.value_of(bed.resolve(socket, self)));
    kept = bed.receive_on(socket);
    socket.async_receive_message(Outcome<Datagram>());
  }
  CHECK(bytes_of(kept.data()) == pattern(offered ? 9 : 0));
}

}  // namespace asio_rdma::test
