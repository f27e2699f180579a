// Sockets that prefer RDMA, and take TCP where they must.

#include <list>

#include "support/message_sockets.hpp"
#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

constexpr std::uint16_t port_for_iwarp = 7399;

/// A test that waited out this head start would be ended by its watchdog.
constexpr StreamOptions preferring{
    .connect_timeout = 1h, .fallback = {TransportPolicy::prefer_rdma, 10min, 30s, port_for_iwarp}};
constexpr StreamOptions only_tcp{.fallback = {TransportPolicy::tcp_only}};

struct Fallback : Streams {
  Stream connected_to(const Endpoint& to, const StreamOptions& options) {
    Stream stream(io, options);
    const Outcome<> connected;
    stream.async_connect(to, connected);
    REQUIRE_MESSAGE(await(connected).error() == success, stream.diagnostic());
    return stream;
  }

  /// Connects `client` and `server` anew.
  void join(StreamAcceptor& acceptor, const StreamOptions& options,
            const asio::ip::address& address = rdma_address()) {
    const Outcome<Stream> accepted;
    acceptor.async_accept(accepted);
    client = connected_to({address, acceptor.local_endpoint().port()}, options);
    server = value_of(accepted);
    check_usable();
    CHECK(client.uses_rdma() == server.uses_rdma());
    CHECK(client.uses_rdma() == static_cast<bool>(client.device()));
  }

  /// Where the RDMA clients of a server at `tcp` go.
  static Endpoint rdma_side_of(const Endpoint& tcp) {
    return {rdma_address(), on_iwarp() ? port_for_iwarp : tcp.port()};
  }
};

}  // namespace

TEST_CASE_FIXTURE(Fallback, "one acceptor serves RDMA and TCP, and each end says which and why") {
  StreamAcceptor acceptor(io, {asio::ip::tcp::v6(), 0}, preferring);
  CHECK(acceptor.rdma_status() == success);
  const std::uint64_t before = fallback_count();
  for (const asio::ip::address& address : {rdma_address(), rdma_address6()}) {
    join(acceptor, preferring, address);
    CHECK(client.uses_rdma());
    CHECK(client.fallback_reason() == success);

    join(acceptor, only_tcp, address);
    CHECK(client.fallback_reason() == error::tcp_by_policy);
    CHECK(server.fallback_reason() == error::peer_chose_tcp);
    CHECK(server.remote_endpoint() == client.local_endpoint());
  }
  CHECK(fallback_count() == before);

  join(acceptor, preferring, asio::ip::address_v4::loopback());
  CHECK(client.fallback_reason() == error::address_not_rdma);
  CHECK(fallback_count() == before + 1);
}

TEST_CASE_FIXTURE(MessageSockets, "a MessageAcceptor serves RDMA and TCP too") {
  MessageAcceptor acceptor(io, {rdma_address(), 0}, {.fallback = preferring.fallback});
  CHECK(acceptor.rdma_status() == success);
  for (const StreamOptions& options : {preferring, only_tcp}) {
    client = MessageSocket(io, {.connect_timeout = 1h, .fallback = options.fallback});
    server = join(client, acceptor);
    check_usable();
    const bool wants_rdma = options.fallback.policy == TransportPolicy::prefer_rdma;
    CHECK(client.uses_rdma() == wants_rdma);
    CHECK(static_cast<bool>(server.domain()) == wants_rdma);
    CHECK(server.fallback_reason() == (wants_rdma ? success : error::peer_chose_tcp));
  }
}

TEST_CASE_FIXTURE(Fallback, "a queue of TCP clients does not hold an RDMA client back") {
  StreamAcceptor acceptor(io, {rdma_address(), 0}, preferring);
  const auto accepts_rdma = [&] {
    const Outcome<Stream> accepted;
    acceptor.async_accept(accepted);
    return value_of(accepted).uses_rdma();
  };
  std::list<Stream> by_tcp;
  const auto add_tcp_client = [&] {
    by_tcp.push_back(connected_to(acceptor.local_endpoint(), only_tcp));
  };
  add_tcp_client();
  client = Stream(io, preferring);
  client.async_connect(acceptor.local_endpoint(), Outcome<>());
  // TCP always has a client ready, so no accept stays pending for longer than one turn.
  for (add_tcp_client(); !accepts_rdma(); add_tcp_client()) {
    by_tcp.pop_front();
    run_for(10ms);
  }
  CHECK_FALSE(accepts_rdma());
  CHECK_FALSE(accepts_rdma());
}

TEST_CASE_FIXTURE(Fallback,
                  "a TCP-only server is reached without the head start, and it is traced") {
  StreamAcceptor acceptor(io, {rdma_address(), 0}, only_tcp);
  CHECK(acceptor.rdma_status() == error::tcp_by_policy);
  std::string reason;
  set_trace(io, [&](const TraceEvent& event) {
    if (event.name == "fallback to TCP") reason = event.detail;
  });
  join(acceptor, preferring);
  set_trace(io, {});
  CHECK(client.fallback_reason() == asio::error::connection_refused);
  CHECK_CONTAINS(reason, "no RDMA server listens");
}

TEST_CASE_FIXTURE(Fallback, "an iWARP request never goes to the TCP port") {
  StreamAcceptor acceptor(io, {rdma_address(), 0}, only_tcp);
  for (const std::uint16_t port : {std::uint16_t{0}, acceptor.local_endpoint().port()}) {
    StreamOptions options = preferring;
    options.fallback.iwarp_port = port;
    // The first client to be accepted says exactly what `join` wrote.
    join(acceptor, options);
    CHECK(client.fallback_reason() ==
          (on_iwarp() ? error_code(error::iwarp_needs_port) : asio::error::connection_refused));
  }
}

TEST_CASE_FIXTURE(Fallback,
                  "a server that stays silent costs the head start twice, and is retried in time") {
  StreamAcceptor acceptor(io, {rdma_address(), 0}, only_tcp);
  Acceptor never_accepting(io, rdma_side_of(acceptor.local_endpoint()));
  int requests = 0;
  set_trace(io, [&](const TraceEvent& event) { requests += event.name == "rdma_resolve_addr"; });
  StreamOptions options = preferring;
  options.fallback.head_start = 1s;
  options.fallback.retry_rdma_after = 2s;

  // Its host has a device, as this answer proves.
  StreamAcceptor refusing(io, {rdma_address(), 0}, only_tcp);
  options.fallback.iwarp_port = port_for_iwarp - 5;
  join(refusing, options);
  options.fallback.iwarp_port = port_for_iwarp;
  for (int count = 0; count < 2; ++count) {
    const auto start = Stream::clock_type::now();
    join(acceptor, options);
    CHECK(Stream::clock_type::now() - start >= 1s);
    CHECK(client.fallback_reason() == error::rdma_silent);
  }

  requests = 0;
  join(acceptor, options);
  CHECK(client.fallback_reason() == error::rdma_silent);
  CHECK(requests == 0);

  SUBCASE("or at once, if it refuses TCP") {
    const Endpoint local = acceptor.local_endpoint();
    acceptor.close();
    never_accepting.close();
    const StreamAcceptor only_rdma_server(io, rdma_side_of(local));
    Stream stream(io, options);
    const Outcome<> connected;
    const auto start = Stream::clock_type::now();
    stream.async_connect(local, connected);
    // This try has 250 ms, which an emulated server may miss.
    const bool has_failed = static_cast<bool>(await(connected).error());
    CHECK((has_failed ? Stream::clock_type::now() - start >= 250ms : stream.uses_rdma()));
    CHECK(requests != 0);
    return set_trace(io, {});
  }
  SUBCASE("after retry_rdma_after") { run_for(2s); }
  options.fallback.head_start = 0s;
  join(acceptor, options);
  CHECK(requests != 0);
  set_trace(io, {});
}

TEST_CASE_FIXTURE(Fallback, "RDMA goes on after TCP is refused, and if both fail both are told") {
  const Endpoint nobody = StreamAcceptor(io, {rdma_address(), 0}, only_tcp).local_endpoint();
  StreamOptions at_once = preferring;
  at_once.fallback.head_start = 0s;
  Stream stream(io, at_once);
  const Outcome<> refused;
  stream.async_connect(nobody, refused);
  CHECK(await(refused).error() == asio::error::connection_refused);
  CHECK_CONTAINS(stream.diagnostic(), "no RDMA server listens");
  CHECK_CONTAINS(stream.diagnostic(), "by TCP");

  std::optional<Acceptor> never_accepting(std::in_place, io, rdma_side_of(nobody));
  const Outcome<> cancelled;
  stream.async_connect(nobody, cancelled);
  run_for(50ms);
  stream.cancel();
  CHECK(await(cancelled).error() == asio::error::operation_aborted);
  run_dry();

  never_accepting.reset();
  const StreamAcceptor only_rdma_server(io, rdma_side_of(nobody));
  CHECK(connected_to(nobody, at_once).uses_rdma());
}

TEST_CASE_FIXTURE(Fallback, "a port that is taken on either side fails the acceptor") {
  const auto error_at = [&](const Endpoint& local, const StreamOptions& options) {
    return thrown_by([&] { return StreamAcceptor(io, local, options); }).code;
  };
  std::optional<StreamAcceptor> other(std::in_place, io, Endpoint(rdma_address(), 0), only_tcp);
  const Endpoint local = other->local_endpoint();
  CHECK(error_at(local, preferring) == asio::error::address_in_use);
  other.emplace(io, rdma_side_of(local));
  CHECK(error_at(local, preferring) == asio::error::address_in_use);
  other.reset();
  CHECK(error_at({rdma_address(), port_for_iwarp}, preferring) == error::iwarp_needs_port);
  CHECK(error_at(local, preferring) == success);
}

TEST_CASE_FIXTURE(Bed, "an acceptor that cannot serve RDMA says why") {
  CHECK(StreamAcceptor(io, {asio::ip::address_v4::loopback(), 0}, preferring).rdma_status() ==
        error::address_not_rdma);
  const StreamOptions without_port{.fallback = {TransportPolicy::prefer_rdma}};
  CHECK(StreamAcceptor(io, {rdma_address(), 0}, without_port).rdma_status() ==
        (on_iwarp() ? error::iwarp_needs_port : success));
}

TEST_CASE("on TCP a dead link ends a writer by send_timeout, and a reader by keepalive") {
  Streams streams({.send_timeout = 1s, .keepalive = 1s, .fallback = only_tcp.fallback});
  streams.check_usable();
  // TCP between two addresses of one machine takes this interface.
  shell("tc qdisc replace dev lo root netem loss 100%");
  const std::shared_ptr<void> repair(nullptr, [](void*) { shell("tc qdisc delete dev lo root"); });
  REQUIRE(streams.write_all(streams.client, asio::buffer("lost", 4)) == success);
  CHECK(streams.read_up_to(streams.client, 1).error == asio::error::timed_out);
  CHECK_CONTAINS(streams.client.diagnostic(), "send_timeout");
  CHECK(streams.await(Streams::start_close(streams.client)).error() == asio::error::timed_out);
  CHECK(streams.read_up_to(streams.server, 1).error == asio::error::timed_out);
}

}  // namespace asio_rdma::test
