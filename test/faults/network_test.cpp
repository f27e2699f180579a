// Delay, loss and blackouts.

#include "faults/server.hpp"
#include "faults/support/baseline.hpp"

namespace asio_rdma::test {
namespace {

void write_until_the_end(Connection& connection, asio::const_buffer bytes, RemoteBuffer remote) {
  connection.async_write(bytes, remote, [=, &connection](error_code error, std::size_t) {
    if (!error) write_until_the_end(connection, bytes, remote);
  });
}

}  // namespace

TEST_CASE("nothing is lost at close, with delay and traffic the other way, 20 times of 20") {
  constexpr std::size_t count = 32;
  constexpr std::size_t size = 64 << 10;
  const Bytes bytes = pattern(size + count);
  const auto message = [&](std::size_t number) { return asio::buffer(&bytes[number], size); };
  Link link;
  link.impair("delay 5ms");
  for (int round = 0; round < 20; ++round) {
    CAPTURE(round);
    Pair pair({}, {.receive_depth = count, .receive_buffer_size = size}, Link::path());
    pair.check_usable();
    const MemoryRegion source = region_with(pair.client.domain(), bytes, Access::local);
    const MemoryRegion target = region_with(pair.client.domain(), Bytes(1000));
    write_until_the_end(pair.server, asio::buffer(bytes, 1000), target.remote());
    for (std::size_t number = 0; number < count; ++number) {
      pair.client.async_send(asio::buffer(source.buffer() + number, size), Sized());
    }
    CHECK_MESSAGE(pair.disconnect(pair.client).error() == success, pair.client.diagnostic());
    pair.client.close();

    for (std::size_t number = 0; number < count; ++number) {
      CAPTURE(number);
      REQUIRE(text_of(pair.value_of(pair.receive(pair.server)).data()) == text_of(message(number)));
    }
    CHECK(pair.receive(pair.server).error() == asio::error::eof);
    CHECK(pair.server.statistics().bytes_written != 0);
  }
}

TEST_CASE("a disconnect has its proof beside a peer that writes with pauses") {
  const Bytes bytes = pattern(64 << 10);
  Link link;
  link.impair("delay 40ms");
  for (int round = 0; round < 5; ++round) {
    CAPTURE(round);
    Pair pair({}, {}, Link::path());
    const MemoryRegion target = region_with(pair.client.domain(), bytes);
    pair.value_of(pair.send(pair.client, {}));
    pair.value_of(pair.receive(pair.server));
    // Such a peer is silent for a while, and then in the midst of a write as a READ would arrive.
    const auto write = [&] {
      pair.server.async_write(asio::buffer(bytes), target.remote(), Sized());
    };
    write();
    pair.client.async_send(asio::buffer(bytes, 100), Sized());
    const Outcome<> ended;
    pair.client.async_disconnect(ended);
    while (!ended.done()) {
      pair.run_for(30ms);
      write();
    }
    CHECK_MESSAGE(ended.error() == success, pair.client.diagnostic());
  }
}

TEST_CASE("a keepalive probe does no harm to a peer that is busy writing") {
  const Bytes bytes = pattern(64 << 10);
  Link link;
  Pair pair({}, {.keepalive = 50ms}, Link::path());
  pair.check_usable();
  const MemoryRegion target = region_with(pair.server.domain(), bytes);
  link.impair("delay 5ms");
  const Outcome<> ended;
  pair.server.async_wait_disconnect(ended);
  write_until_the_end(pair.client, asio::buffer(bytes), target.remote());
  pair.run_for(1s);
  CHECK_MESSAGE(!ended.done(), pair.server.diagnostic());
  pair.client.close();
}

TEST_CASE("with 2% of the packets lost, the bytes are right") {
  constexpr std::size_t size = 8000;
  Link link;
  const ConnectionOptions options{.receive_buffer_size = size, .tuning = impatient.tuning};
  Pair pair(options, options, Link::path());
  const MemoryRegion target = region_with(pair.server.domain(), Bytes(size));
  link.impair("loss 2%");
  for (std::size_t round = 1; round % 25 != 0 || link.packets_dropped() < 20; ++round) {
    const Bytes bytes = pattern(size, round);
    Bytes fetched(size);
    pair.client.async_write(asio::buffer(bytes), target.remote(), Sized());
    pair.client.async_send(asio::buffer(bytes), Sized());
    REQUIRE_MESSAGE(
        pair.read(pair.client, asio::buffer(fetched), target.remote()).error() == success,
        pair.client.diagnostic());
    REQUIRE(fetched == bytes);
    REQUIRE(bytes_of(pair.value_of(pair.receive(pair.server)).data()) == bytes);
  }
}

TEST_CASE_FIXTURE(Server, "a blackout fails every pending operation in time, and no other client") {
  Ends ends = add_client(Link::path(), impatient);
  const MemoryRegion target = region_with(ends.client.domain(), Bytes(PendingOperations::size));
  link.black_out();
  const Pulse pulse(io);
  const Clock::time_point start = Clock::now();
  const PendingOperations pending(ends.server, target.remote());
  const Outcome<> disconnected;
  ends.server.async_disconnect(disconnected);

  CHECK(pending.await(*this) == silence());
  CHECK(pending.received.error() == silence());
  CHECK(pending.ended.error() == silence());
  CHECK(await(disconnected).error() == silence());
  CHECK(Clock::now() - start < impatient.send_timeout + slack);
  CHECK_CONTAINS(ends.server.diagnostic(), Link::path().client.to_string());
  pulse.check_never_stalled();
  link.repair();
  check_serves_others();
}

TEST_CASE_FIXTURE(Server, "a receive on an idle connection notices a dead host") {
  // One end of each connection probes, so that neither depends on when the other gives up.
  Ends first = add_client(Link::path(), impatient, {});
  Ends second = add_client(Link::path(), {}, impatient);
  const std::array<Outcome<Message>, 2> received;
  first.client.async_receive_message(received[0]);
  second.server.async_receive_message(received[1]);
  run_until([&] { return second.server.statistics().probes_sent >= 3; });
  REQUIRE_FALSE((received[0].done() || received[1].done()));

  link.black_out();
  const Clock::time_point start = Clock::now();
  for (const Outcome<Message>& each : received) CHECK(await(each).error() == silence());
  CHECK(Clock::now() - start < impatient.keepalive + impatient.send_timeout + slack);
  CHECK_CONTAINS(first.client.diagnostic(), "probe");
  CHECK_CONTAINS(second.server.diagnostic(), "probe");
}

TEST_CASE_FIXTURE(Server, "closing with an unanswered read waits for no flush") {
  const Baseline baseline({Link::path().client, Link::path().server});
  {
    Ends ends = add_client(Link::path(), {});
    const MemoryRegion target = region_with(ends.client.domain(), Bytes(PendingOperations::size));
    link.black_out();
    const Pulse pulse(io);
    const PendingOperations pending(ends.server, target.remote());
    REQUIRE(ends.server.statistics().posted_operations == 3);
    ends.server.close();
    CHECK(pending.await(*this) == asio::error::operation_aborted);
    ends.client.close();
    pulse.check_never_stalled();
  }
  link.repair();
  baseline.check_restored();
}

TEST_CASE_FIXTURE(Server, "a change of the neighbour's link address ends nothing") {
  if (transport_lacks("an event for a neighbour's change")) return;
  Ends ends = add_client(Link::path(), {});
  bool told = false;
  set_trace(io, [&](const TraceEvent& event) { told |= event.name.ends_with("UNREACHABLE"); });
  const Outcome<> ended;
  ends.client.async_wait_disconnect(ended);
  const std::string neighbour = Link::path().server.to_string() + " dev v0";
  shell("ip neighbour replace " + neighbour + " lladdr 02:00:00:00:00:01");
  run_until([&] { return told; });
  set_trace(io, nullptr);
  shell("ip neighbour delete " + neighbour);

  check_usable(ends.client, ends.server);
  CHECK_FALSE(ended.done());
  CHECK(disconnect(ends.server).error() == success);
  CHECK(await(ended).error() == success);
}

TEST_CASE_FIXTURE(Server, "a connect to a dead host ends at its deadline, and the loop ticks on") {
  const Baseline baseline({Link::path().client, Link::path().server});
  link.black_out();
  const Pulse pulse(io);
  Connector connector(io, {.connect_timeout = 500ms});
  connector.set_source_address(Link::path().client);
  const Outcome<Connection> connected;
  const Clock::time_point start = Clock::now();
  // Nobody listens there, so the attempt that iWARP cannot abandon ends with the blackout.
  connector.async_connect({Link::path().server, 9}, connected);
  CHECK(await(connected).error() == asio::error::timed_out);
  CHECK(Clock::now() - start < 500ms + slack);
  pulse.check_never_stalled();
  link.repair();
  baseline.check_restored();
}

TEST_CASE_FIXTURE(Server, "an unanswered connect is cancelled at once, and the loop ticks on") {
  const Baseline baseline;
  Connector connector(io);
  const Outcome<Connection> connected;
  connector.async_connect({rdma_address(), acceptor.local_endpoint().port()}, connected);
  ConnectRequest unanswered = next_request(acceptor);
  const Pulse pulse(io);
  connector.cancel();
  CHECK(await(connected).error() == asio::error::operation_aborted);
  check_serves_others();
  pulse.check_never_stalled();
  unanswered.reject();
  baseline.check_restored();
}

}  // namespace asio_rdma::test
