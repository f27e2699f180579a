#include <list>
#include <map>

#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

/// A server that accepts one client, and a client that reaches it by whatever name the test picks.
struct Setup : Bed {
  void check_connects(const Endpoint& listen_on, const std::string& host) {
    Acceptor acceptor(io, listen_on);
    Connector connector(io);
    const Outcome<Connection> accepted;
    const Outcome<Connection> connected;
    acceptor.async_accept(accepted);
    connector.async_connect(host, std::to_string(acceptor.local_endpoint().port()), connected);
    REQUIRE_MESSAGE(await(connected).error() == success, connected.result().diagnostic());
    Connection client = value_of(connected);
    Connection server = value_of(accepted);
    CHECK(acceptor.local_endpoint().address() == listen_on.address());
    CHECK(client.remote_endpoint().port() == acceptor.local_endpoint().port());
    CHECK(client.remote_endpoint() == server.local_endpoint());
    CHECK(client.local_endpoint() == server.remote_endpoint());
    check_usable(client, server);
  }

  Endpoint closed_port() { return Acceptor(io, {rdma_address(), 0}).local_endpoint(); }
};

Endpoint any_port(const char* address) { return {asio::ip::make_address(address), 0}; }

void check_padded(const PrivateData& arrived, const Bytes& sent) {
  Bytes expected = sent;
  REQUIRE(arrived.size() >= sent.size());
  expected.resize(arrived.size());
  CHECK(bytes_of(arrived) == expected);
}

}  // namespace

TEST_CASE_FIXTURE(Setup, "a client connects over IPv4 and IPv6, to an address or a wildcard") {
  check_connects({rdma_address(), 0}, rdma_address().to_string());
  check_connects(any_port("0.0.0.0"), rdma_address().to_string());
  check_connects(any_port("::"), rdma_address().to_string());
  check_connects({rdma_address(), 0}, "::ffff:" + rdma_address().to_string());
  if (lacks_ipv6()) return;
  check_connects({rdma_address6(), 0}, rdma_address6().to_string());
  check_connects(any_port("::"), rdma_address6().to_string());
}

TEST_CASE_FIXTURE(Setup, "loopback reaches a local listener, by address and by name") {
  for (const char* host : {"127.0.0.1", "::1", "localhost"}) {
    CAPTURE(std::string(host));
    check_connects(any_port("127.0.0.1"), host);
    check_connects(any_port("::1"), host);
    check_connects(any_port("0.0.0.0"), host);
    if (!lacks_ipv6()) check_connects({rdma_address6(), 0}, host);
  }
}

TEST_CASE_FIXTURE(Setup, "private data arrives first, and anything after it is zero") {
  for (const bool largest : {false, true}) {
    for (const std::size_t small : {0U, 1U}) {
      Bytes request_data = pattern(largest ? PrivateData::max_connect_size - small : small, 1);
      const Bytes accept_data = pattern(largest ? PrivateData::max_accept_size : small, 2);
      const Bytes reject_data = pattern(largest ? PrivateData::max_reject_size : small, 3);
      if (largest) request_data.back() = 0;

      Acceptor acceptor(io, {rdma_address(), 0}, {.private_data = accept_data});
      Connector connector(io, {.private_data = request_data});
      const Outcome<Connection> refused;
      connector.async_connect(acceptor.local_endpoint(), refused);
      ConnectRequest request = next_request(acceptor);
      check_padded(request.private_data(), request_data);
      request.reject(reject_data);
      CHECK(await(refused).error() == (reject_data.empty() ? bare_rejection() : error::rejected));
      CHECK_FALSE(refused.result().is_open());
      check_padded(refused.result().peer_private_data(), reject_data);

      const Outcome<Connection> accepted;
      const Outcome<Connection> connected;
      acceptor.async_accept(accepted);
      connector.async_connect(acceptor.local_endpoint(), connected);
      check_padded(value_of(connected).peer_private_data(), accept_data);
      check_padded(value_of(accepted).peer_private_data(), request_data);
    }
  }
}

TEST_CASE_FIXTURE(Setup, "a byte too much private data is refused, and nothing is lost") {
  Acceptor acceptor(io, {rdma_address(), 0});
  for (const std::size_t size : {57U, 256U, 300U}) {
    const auto outcome = connect(acceptor.local_endpoint(), {.private_data = pattern(size)});
    CHECK(outcome.error() == error::private_data_too_long);
    CHECK_CONTAINS(outcome.result().diagnostic(), "where 56 fit");
  }
  CHECK(thrown_by([&] {
          return Acceptor(io, {rdma_address(), 0}, {.private_data = pattern(197)});
        }).code == error::private_data_too_long);

  Connector connector(io);
  const Outcome<Connection> connected;
  connector.async_connect(acceptor.local_endpoint(), connected);
  ConnectRequest request = next_request(acceptor);
  error_code error;
  request.reject(pattern(149), error);
  CHECK(error == error::private_data_too_long);
  const Outcome<Connection> too_long;
  request.async_accept(ConnectionOptions{.private_data = pattern(197)}, too_long);
  CHECK(await(too_long).error() == error::private_data_too_long);

  const Outcome<Connection> accepted;
  request.async_accept(accepted);
  Connection server = value_of(accepted);
  Connection client = value_of(connected);
  check_usable(client, server);
}

TEST_CASE_FIXTURE(Setup, "a route and a request let keys travel with the handshake") {
  Acceptor acceptor(io, {rdma_address(), 0});
  Connector connector(io);
  const Outcome<Route> resolved;
  connector.async_resolve(acceptor.local_endpoint(), resolved);
  Route route = value_of(resolved);
  CHECK(route.device() == rdma_device());
  CHECK(route.local_endpoint().address() == rdma_address());

  const ProtectionDomain client_domain(route.device());
  const MemoryRegion inbox = region_with(client_domain, Bytes(8));
  route.use_domain(client_domain);
  route.options().private_data = inbox.remote().to_bytes();
  const Outcome<Connection> connected;
  route.async_connect(connected);
  route = {};

  ConnectRequest request = next_request(acceptor);
  const ProtectionDomain server_domain(request.device());
  const MemoryRegion source = region_with(server_domain, pattern(8));
  request.use_domain(server_domain);
  const Outcome<Connection> accepted;
  request.async_accept(ConnectionOptions{.private_data = source.remote().to_bytes()}, accepted);
  CHECK(thrown_by([&] { return request.reject(), 0; }).code == asio::error::bad_descriptor);
  request = {};

  Connection client = value_of(connected);
  const Connection server = value_of(accepted);
  CHECK(client.domain() == client_domain);
  CHECK(server.domain() == server_domain);
  CHECK(RemoteBuffer::from_bytes(server.peer_private_data()) == inbox.remote());
  const RemoteBuffer remote = RemoteBuffer::from_bytes(client.peer_private_data());
  CHECK(read(client, inbox.buffer(), remote).error() == success);
  CHECK(bytes_of(inbox.buffer()) == pattern(8));
}

TEST_CASE_FIXTURE(Setup, "dropping a request, or closing the acceptor, rejects the client") {
  Acceptor acceptor(io, {rdma_address(), 0});
  Connector connector(io);
  const Outcome<Connection> dropped;
  connector.async_connect(acceptor.local_endpoint(), dropped);
  next_request(acceptor);
  CHECK(await(dropped).error() == bare_rejection());

  bool requested = false;
  set_trace(io, [&](const TraceEvent& event) { requested |= event.name.ends_with("REQUEST"); });
  const Outcome<Connection> waiting;
  connector.async_connect(acceptor.local_endpoint(), waiting);
  run_until([&] { return requested; });
  acceptor.close();
  CHECK(await(waiting).error() == bare_rejection());
  set_trace(io, nullptr);
}

TEST_CASE_FIXTURE(Setup, "each reason for a failed connect or listen has its own error") {
  const auto refused = connect(closed_port());
  CHECK(refused.error() == asio::error::connection_refused);
  CHECK_CONTAINS(refused.result().diagnostic(), "no RDMA server listens at");

  const Endpoint elsewhere(asio::ip::make_address("198.51.100.9"), 7471);
  if (!lacks_own_network()) {
    const auto unroutable = connect(elsewhere);
    CHECK(unroutable.error() == error::address_not_rdma);
    CHECK_CONTAINS(unroutable.result().diagnostic(), rdma_address().to_string() + " on ");
  }

  const Thrown foreign = thrown_by([&] { return Acceptor(io, elsewhere); });
  CHECK(foreign.code == error::address_not_rdma);
  CHECK_CONTAINS(foreign.what, rdma_address().to_string());

  const Acceptor first(io, {rdma_address(), 0});
  for (const char* address : {"0.0.0.0", "127.0.0.1", ""}) {
    Endpoint taken = first.local_endpoint();
    if (*address != '\0') taken.address(asio::ip::make_address(address));
    error_code error;
    CHECK_FALSE(Acceptor(io, taken, error).is_open());
    CHECK(error == asio::error::address_in_use);
  }

  Connector connector(io);
  const Outcome<Connection> bad_port;
  connector.async_connect("localhost", "70000", bad_port);
  CHECK(await(bad_port).error() == asio::error::service_not_found);
  const Outcome<Connection> bad_name;
  connector.async_connect("no name at all", "7471", bad_name);
  CHECK(await(bad_name).error() != success);
  CHECK_CONTAINS(bad_name.result().diagnostic(), "cannot look up 'no name at all'");

  const auto invalid = connect(first.local_endpoint(), {.send_depth = 0});
  CHECK(invalid.error() == asio::error::invalid_argument);
  CHECK_CONTAINS(invalid.result().diagnostic(), "send_depth");
}

TEST_CASE_FIXTURE(Setup, "a local address without a device is told from one that has it") {
  if (lacks_own_network()) return;
  shell(
      "ip link add plain0 type dummy && ip addr add 198.51.100.1/24 dev plain0 && "
      "ip link set plain0 up");
  const Endpoint plain(asio::ip::make_address("198.51.100.1"), 7471);
  CHECK(connect(plain).error() == error::address_not_rdma);
  CHECK(thrown_by([&] { return Acceptor(io, plain); }).code == error::address_not_rdma);
  Connector connector(io);
  connector.set_source_address(plain.address());
  const Outcome<Route> resolved;
  connector.async_resolve({rdma_address(), 7471}, resolved);
  CHECK(await(resolved).error() == error::address_not_rdma);
  CHECK_CONTAINS(resolved.result().diagnostic(), "198.51.100.1");
  shell("ip link del plain0");
}

TEST_CASE_FIXTURE(Setup, "a server that never answers costs connect_timeout, and then goes on") {
  Acceptor acceptor(io, {rdma_address(), 0});
  const auto start = std::chrono::steady_clock::now();
  const auto late = connect(acceptor.local_endpoint(), {.connect_timeout = 300ms});
  CHECK(late.error() == asio::error::timed_out);
  CHECK(std::chrono::steady_clock::now() - start >= 300ms);
  CHECK_CONTAINS(late.result().diagnostic(), "300 ms (connect_timeout)");

  // On iWARP the abandoned client can linger, and even be accepted. It then looks like one that
  // left.
  Connector connector(io, {.private_data = "second"});
  const Outcome<Connection> connected;
  connector.async_connect(acceptor.local_endpoint(), connected);
  for (;;) {
    const Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    Connection server = value_of(accepted);
    if (server.peer_private_data().view().starts_with("second")) break;
    REQUIRE(on_iwarp());
    CHECK(receive(server).error() == asio::error::eof);
  }
  CHECK(await(connected).error() == success);
}

TEST_CASE_FIXTURE(Setup, "a client that stalls its handshake does not hold up the next") {
  if (transport_lacks("a third handshake message that a client could hold back")) return;
  Acceptor acceptor(io, {rdma_address(), 0}, {.connect_timeout = 0s});
  Bed stalled;
  bool asked = false;
  set_trace(stalled.io, [&](const TraceEvent& event) { asked |= event.name == "rdma_connect"; });
  Connector slow(stalled.io);
  slow.async_connect(acceptor.local_endpoint(), Outcome<Connection>());
  stalled.run_until([&] { return asked; });

  const Outcome<Connection> accepted;
  acceptor.async_accept(accepted);
  const auto connected = connect(acceptor.local_endpoint(), {.private_data = "quick"});
  CHECK(connected.error() == success);
  CHECK(value_of(accepted).peer_private_data().view().starts_with("quick"));
}

TEST_CASE_FIXTURE(Setup, "requests beyond the cap are rejected, and those within it still wait") {
  Acceptor acceptor(io, {rdma_address(), 0}, {.receive_depth = 0});
  Connector connector(io, {.send_depth = 1, .receive_depth = 0, .connect_timeout = 0s});
  std::size_t requests = 0;
  set_trace(io, [&](const TraceEvent& event) { requests += event.name.ends_with("REQUEST"); });
  // So many small queues also reach the one offset that Soft-iWARP's provider cannot map.
  std::list<Outcome<Connection>> clients;
  while (requests < 1024) {
    for (int burst = 0; burst < 32; ++burst) {
      connector.async_connect(acceptor.local_endpoint(), clients.emplace_back());
    }
    run_until([&] { return requests == clients.size(); });
  }
  set_trace(io, nullptr);
  CHECK(connect(acceptor.local_endpoint()).error() == bare_rejection());
  CHECK_FALSE(clients.back().done());
  acceptor.close();
  run_until([&] { return clients.back().done(); });
  CHECK(clients.back().error() == bare_rejection());
}

TEST_CASE("failed connects can be destroyed in their own handlers, again and again") {
  Setup bed;
  Acceptor rejecting(bed.io, {rdma_address(), 0});
  const Endpoint nobody = bed.closed_port();
  const error_code rejection = bare_rejection();
  const std::string before = settled_resources();
  for (int round = 0; round < repetitions(1000); ++round) {
    const bool rejected = round % 2 == 0;
    auto connector = std::make_unique<Connector>(bed.io, ConnectionOptions{.receive_depth = 1});
    std::optional<error_code> outcome;
    connector->async_connect(rejected ? rejecting.local_endpoint() : nobody,
                             [&](error_code error, Connection) {
                               connector.reset();
                               outcome = error;
                             });
    if (rejected) bed.next_request(rejecting);
    bed.run_until([&] { return outcome.has_value(); });
    REQUIRE(*outcome == (rejected ? rejection : asio::error::connection_refused));
  }
  CHECK(settled_resources() == before);
}

TEST_CASE_FIXTURE(Setup, "the trace names every step of a connection's life, in order") {
  Acceptor acceptor(io, {rdma_address(), 0});
  std::map<std::uint64_t, std::string> steps;
  set_trace(io, [&](const TraceEvent& event) {
    CHECK_FALSE(event.purpose.empty());
    const std::string_view prefix = "RDMA_CM_EVENT_";
    // The seam's tests have the verbs. Not every driver tells the states.
    if (event.name.starts_with("rdma_") || event.kind == TraceEvent::Kind::event) {
      steps[event.id] += event.name.substr(event.name.starts_with(prefix) ? prefix.size() : 0);
      steps[event.id] += ' ';
    }
  });
  const Outcome<Connection> accepted;
  acceptor.async_accept(accepted);
  Connection client = value_of(connect(acceptor.local_endpoint()));
  Connection server = value_of(accepted);
  CHECK(disconnect(client).error() == success);
  client.close();
  CHECK(receive(server).error() == asio::error::eof);
  set_trace(io, nullptr);

  REQUIRE(steps.size() == 2);
  CHECK(steps.begin()->second.starts_with(
      "rdma_create_event_channel rdma_create_id rdma_resolve_addr ADDR_RESOLVED rdma_resolve_route "
      "ROUTE_RESOLVED "
      "rdma_create_qp rdma_connect ESTABLISHED rdma_disconnect "));
  CHECK(steps.rbegin()->second.starts_with("CONNECT_REQUEST rdma_create_qp rdma_accept "));
  CHECK(steps.rbegin()->second.ends_with("rdma_disconnect rdma_destroy_id "));
}

TEST_CASE("a device describes its ports, addresses and limits") {
  const Device device = rdma_device();
  CHECK(device.guid() != 0);
  CHECK(device.addresses().front() == rdma_address());
  const std::vector<Port> ports = device.ports();
  const auto active = std::find_if(
      ports.begin(), ports.end(), [](const Port& port) { return port.state == PortState::active; });
  REQUIRE((active != ports.end()));
  CHECK(active->mtu >= 256);
  REQUIRE_FALSE(active->gids.empty());
  CHECK(device.is_emulated() == (device.driver() == (on_iwarp() ? "siw" : "rxe")));
  if (device.is_emulated()) {
    CHECK(device.limits().max_segments == (on_iwarp() ? 6 : 32));
    CHECK(device.limits().atomics == !on_iwarp());
    CHECK(ports.size() == 1);
    CHECK((active->gids.back().type == GidType::roce_v2) == !on_iwarp());
  }
  CHECK(device.default_domain() == device.default_domain());
  CHECK(device.default_domain() != ProtectionDomain(device));
  CHECK(ProtectionDomain(device).device() == device);
  CHECK(thrown_by([] { return ProtectionDomain(Device()); }).code == error::no_device);
}

}  // namespace asio_rdma::test
