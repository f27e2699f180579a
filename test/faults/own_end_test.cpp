// What is wrong, or strange, at this end: a port that is down, a namespace, a sender's address.

#include <sched.h>
#include <sys/mount.h>

#include "faults/server.hpp"
#include "faults/support/child.hpp"

namespace asio_rdma::test {
namespace {

void check_connect_and_listen_say(error_code code, const std::string& cause) {
  Bed bed;
  const Outcome<Connection> connected = bed.connect({rdma_address(), 7471});
  CHECK(connected.error() == code);
  CHECK_CONTAINS(connected.result().diagnostic(), cause);
  const Thrown listening = thrown_by([&] { return Acceptor(bed.io, {rdma_address(), 0}); });
  CHECK(listening.code == code);
  CHECK_CONTAINS(listening.what, cause);
}

}  // namespace

TEST_CASE("an interface that is set down is named, and its address is not said to be removed") {
  // Soft-RoCE does not recover from this, so the device is a spare that only the new process opens.
  std::optional<Change> spare;
  if (std::getenv("ON_SPARE_DEVICE") == nullptr) {  // NOLINT(concurrency-mt-unsafe)
    spare.emplace(
        "ip link add spare0 up type dummy && ip address add 198.51.100.7/24 dev spare0 && "
        "rdma link add spare type " +
            rdma_device().driver() + " netdev spare0",
        "rdma link delete spare; ip link delete spare0");
  }
  if (!in_new_process_with("ON_SPARE_DEVICE")) return;
  const auto address = asio::ip::make_address("198.51.100.7");
  wait_until_usable(address);
  Pair pair(impatient, {}, {address, address});
  pair.check_usable();
  // TCP between two addresses of one machine takes the loopback interface, and so would go on.
  std::optional<Change> loss;
  if (on_iwarp())
    loss.emplace("tc qdisc replace dev lo root netem loss 100%", "tc qdisc delete dev lo root");
  shell("ip link set spare0 down");
  pair.client.async_send(asio::buffer("lost", 4), Sized());
  CHECK(pair.disconnect(pair.client).error() != success);
  CHECK_CONTAINS(pair.client.diagnostic(), "port is down");
  CHECK(pair.client.diagnostic().find("removed") == std::string::npos);
}

TEST_CASE("a container without the device files is told of them") {
  if (!in_new_process_with("WITHOUT_DEVICE_FILES")) return;
  REQUIRE(unshare(CLONE_NEWNS) == 0);
  REQUIRE(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0);
  REQUIRE(mount("none", "/dev/infiniband", "tmpfs", 0, nullptr) == 0);
  check_connect_and_listen_say(error::no_device, "/dev/infiniband/rdma_cm is missing");
}

TEST_CASE("a network namespace that lacks the device's interface is told so") {
  if (!in_new_process_with("IN_OWN_NAMESPACE")) return;
  CHECK_FALSE(rdma_device().ports().front().is_in_other_namespace);
  REQUIRE(unshare(CLONE_NEWNET) == 0);
  check_connect_and_listen_say(error::address_not_rdma, "is in another network namespace");
}

TEST_CASE("a datagram socket on loopback drops what comes from an address that is not its host's") {
  if (transport_lacks("datagrams")) return;
  const auto stranger = asio::ip::make_address("192.0.2.51");
  std::optional<Change> added(std::in_place, "ip address add 192.0.2.51/32 dev d0",
                              "ip address delete 192.0.2.51/32 dev d0");
  wait_until_usable(stranger);
  Bed sending;
  Bed receiving;
  DatagramSocket receiver(receiving.io, {asio::ip::address_v4::loopback(), 0});
  const Outcome<Datagram> received;
  receiver.async_receive_message(received);
  const auto resolve = [&](DatagramSocket& sender) {
    const Outcome<DatagramPeer> resolved;
    sender.async_resolve({rdma_address(), receiver.local_endpoint().port()}, resolved);
    while (!resolved.done()) {
      for (Bed* each : {&sending, &receiving}) each->run_for(1ms);
    }
    return sending.value_of(resolved);
  };
  const auto send = [&](DatagramSocket& sender, const DatagramPeer& peer, std::string_view text) {
    const Sized sent;
    sender.async_send_to(asio::buffer(text), peer, sent);
    sending.value_of(sent);
  };
  DatagramSocket foreign(sending.io, {stranger, 0});
  DatagramSocket own(sending.io, {rdma_address(), 0});
  const DatagramPeer from_foreign = resolve(foreign);
  const DatagramPeer from_own = resolve(own);

  // The receiver looks at this datagram only when its source is no longer this machine's.
  send(foreign, from_foreign, "foreign");
  added.reset();
  wait_for([] {
    return std::ranges::none_of(rdma_device().ports().front().gids, [](const GidEntry& entry) {
      return entry.gid.back() == 51 && entry.gid[0] == 0;
    });
  });
  send(own, from_own, "own");
  CHECK(text_of(receiving.value_of(received).data()) == "own");
}

}  // namespace asio_rdma::test
