// Paths that are lost in other ways than by a blackout, and what watching for that costs.

#include <fstream>
#include <list>

#include "faults/server.hpp"
#include "faults/support/baseline.hpp"
#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

/// A further address on the guest's own interface, and a path from that address to itself.
struct SpareAddress {
  SpareAddress() { wait_until_usable(path.client); }

  static constexpr const char* text = "192.0.2.50";
  static constexpr const char* removal = "ip address delete 192.0.2.50/32 dev d0";
  Pair::Path path{asio::ip::make_address(text), asio::ip::make_address(text)};
  Change added{"ip address add 192.0.2.50/32 dev d0", std::string(removal) + " 2>/dev/null"};
};

/// An idle connection, an idle stream and a disconnect behind one last message, on a path that
/// `cut` takes away.
void check_all_fail_in_time(const Pair::Path& path, const std::function<void()>& cut,
                            const std::string& cause) {
  Pair idle(impatient, {}, path);
  Pair leaving(impatient, {}, path);
  Streams streams({.send_timeout = impatient.send_timeout,
                   .keepalive = impatient.keepalive,
                   .tuning = impatient.tuning},
                  path);
  cut();
  const Clock::time_point start = Clock::now();
  const Outcome<Message> received;
  const Outcome<> disconnected;
  Bytes byte(1);
  idle.client.async_receive_message(received);
  leaving.client.async_send(asio::buffer("last", 4), Sized());
  leaving.client.async_disconnect(disconnected);
  const Sized read = Streams::start_read(streams.client, byte);
  while (!received.done() || !disconnected.done() || !read.done()) {
    REQUIRE(Clock::now() - start < 2 * impatient.keepalive + impatient.send_timeout + slack);
    for (Bed* each : std::array<Bed*, 3>{&idle, &leaving, &streams}) each->run_for(5ms);
  }

  const error_code expected =
      on_iwarp() ? asio::error::timed_out : asio::error::network_unreachable;
  CHECK(received.error() == expected);
  CHECK(disconnected.error() == expected);
  CHECK(read.error() == expected);
  CHECK_CONTAINS(idle.client.diagnostic(), cause);
  CHECK_CONTAINS(leaving.client.diagnostic(), cause);
  CHECK_CONTAINS(streams.client.diagnostic(), cause);
}

std::size_t number_after(const std::string& label, const std::string& file) {
  std::ifstream fields(file);
  std::size_t number = 0;
  for (std::string field; fields >> field && field != label;) continue;
  REQUIRE(static_cast<bool>(fields >> number));
  return number;
}

}  // namespace

TEST_CASE("the deadlines hold when this end's address is removed") {
  const SpareAddress spare;
  check_all_fail_in_time(
      spare.path, [] { shell(SpareAddress::removal); }, "address 192.0.2.50 has been removed");
}

TEST_CASE("the deadlines hold when the route is withdrawn") {
  if (!on_iwarp()) {
    // Soft-RoCE sends through its own interface, whatever the routes say.
    note_skip("RoCE lacks a route that could be withdrawn");
    return;
  }
  const SpareAddress spare;
  std::optional<Change> route;
  const auto withdraw = [&] {
    route.emplace("ip route replace unreachable 192.0.2.50 table local",
                  "ip route delete unreachable 192.0.2.50 table local");
  };
  check_all_fail_in_time(spare.path, withdraw, "link");
}

TEST_CASE("on a kernel without sock_diag a disconnect still has proof, or fails in time") {
  const Change unloaded("modprobe --remove tcp_diag", "modprobe tcp_diag");
  Link link;
  for (const bool is_lost : {false, true}) {
    Pair pair(impatient, {}, Link::path());
    if (is_lost) link.black_out();
    pair.client.async_send(asio::buffer("last", 4), Sized());
    CHECK(pair.disconnect(pair.client).error() == (is_lost ? silence() : success));
  }
}

TEST_CASE("without deadlines, a disconnect still fails if its message never arrived") {
  Link link;
  const std::string retries = "/proc/sys/net/ipv4/tcp_retries2";
  const Change hasty_tcp("echo 3 >" + retries, "echo 15 >" + retries);
  Pair pair({.send_timeout = 0s, .keepalive = 0s, .tuning = impatient.tuning}, {}, Link::path());
  pair.check_usable();
  link.black_out();
  pair.client.async_send(asio::buffer("last", 4), Sized());
  const Outcome<> disconnected;
  pair.client.async_disconnect(disconnected);
  SUBCASE("the context runs") {}
  SUBCASE("the context rests while TCP gives up") {
    if (on_iwarp()) {
      pair.run_for(2s);
      Bed().run_for(2500ms);
    }
  }
  CHECK(pair.await(disconnected).error() ==
        (on_iwarp() ? asio::error::connection_reset : silence()));
  CHECK_CONTAINS(pair.client.diagnostic(), "link");
}

TEST_CASE("a datagram from an address that has been removed says so") {
  if (transport_lacks("datagrams")) return;
  const SpareAddress spare;
  Bed bed;
  DatagramSocket sender(bed.io, {spare.path.client, 0});
  const DatagramSocket receiver(bed.io, {rdma_address(), 0});
  const Outcome<DatagramPeer> resolved;
  sender.async_resolve(receiver.local_endpoint(), resolved);
  const DatagramPeer peer = bed.value_of(resolved);
  shell(SpareAddress::removal);
  const Sized sent;
  sender.async_send_to(asio::buffer("lost", 4), peer, sent);
  CHECK(bed.await(sent).error() == asio::error::network_unreachable);
  CHECK_CONTAINS(sender.diagnostic(), "no route");
}

TEST_CASE("neither probing nor closing reads about the host's other TCP sockets") {
  using asio::ip::tcp;
  constexpr std::size_t others = 200;
  for (const asio::ip::address& address : {rdma_address(), rdma_address6()}) {
    Streams streams({.keepalive = 20ms}, {{}, address});
    std::list<tcp::acceptor> unrelated;
    while (unrelated.size() < others) unrelated.emplace_back(streams.io, tcp::endpoint(address, 0));
    streams.check_usable();

    const std::size_t before = number_after("rchar:", "/proc/self/io");
    Bytes bytes(5);
    const Sized read = Streams::start_read(streams.server, bytes);
    streams.run_until([&] { return streams.client.statistics().probes_sent >= 3; });
    REQUIRE(streams.write_all(streams.client, asio::buffer("hello", 5)) == success);
    CHECK(streams.await(Streams::start_close(streams.client)).error() == success);
    CHECK(streams.await(read).error() == success);
    // The kernel's list has 150 bytes for each socket.
    CHECK(number_after("rchar:", "/proc/self/io") - before < others * 50);
  }
}

TEST_CASE("connects to a silent host hold few threads, and a healthy server is still reached") {
  const Baseline baseline;
  const std::size_t threads = number_after("Threads:", "/proc/self/status");
  {
    Bed bed;
    // The guest's interface is a dummy, which drops whatever is not for the guest itself.
    const Endpoint silent(asio::ip::make_address(SpareAddress::text), 9);
    Connector connector(bed.io, {.send_depth = 1, .receive_depth = 0, .connect_timeout = 1s});
    for (int round = 0; round < 2; ++round) {
      const std::vector<Outcome<Connection>> connects(40);
      for (const auto& each : connects) connector.async_connect(silent, each);
      for (const auto& each : connects) CHECK(bed.await(each).error() == asio::error::timed_out);
      // 16 for one peer, and 4 for this machine. A thread that has just been freed may linger.
      wait_for([&] { return number_after("Threads:", "/proc/self/status") <= threads + 20; });
    }
    Pair().check_usable();
  }
  // The host answers at last, which ends the connects that iWARP cannot abandon.
  const SpareAddress spare;
  baseline.check_restored();
}

}  // namespace asio_rdma::test
