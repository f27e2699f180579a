// A machine with several devices, one of which is removed.

#include "faults/server.hpp"
#include "faults/support/child.hpp"

namespace asio_rdma::test {

TEST_CASE_FIXTURE(Server, "removing a device fails what is on it, and ends once that is let go") {
  Ends ends = add_client(Link::path(), impatient);
  Acceptor bound(io, {Link::path().server, 0});
  MemoryRegion region = region_with(ends.server.domain(), pattern(8));
  REQUIRE(send(ends.client, asio::buffer("held", 4)).error() == success);
  const Message held = value_of(receive(ends.server));
  const Outcome<Connection> accepted;
  const Outcome<Message> received;
  const Outcome<> ended;
  const Outcome<Message> received_by_peer;
  bound.async_accept(accepted);
  ends.server.async_receive_message(received);
  ends.server.async_wait_disconnect(ended);
  ends.client.async_receive_message(received_by_peer);

  Child removal({"rdma", "link", "delete", Link::server_device()});
  CHECK(await(accepted).error() == error::device_removed);
  CHECK(await(received).error() == error::device_removed);
  CHECK(await(ended).error() == error::device_removed);
  CHECK_CONTAINS(ends.server.diagnostic(), Link::server_device());
  CHECK(send(ends.server, {}).error() == error::device_removed);
  const Clock::time_point start = Clock::now();
  CHECK(await(received_by_peer).error() != success);
  CHECK(Clock::now() - start < impatient.keepalive + impatient.send_timeout + slack);
  check_serves_others();

  // The connection, the acceptor and the message all still exist.
  CHECK_FALSE(removal.has_ended());
  region = {};
  wait_for([&] { return removal.has_ended(); });
  CHECK_MESSAGE(removal.wait() == 0, removal.output());
  CHECK(text_of(held.data()) == "held");

  Link::restore_server_device();
  add_client(Link::path(), {});
}

TEST_CASE_FIXTURE(Server, "removing a device fails the transfers and the request that wait on it") {
  Ends ends = add_client(Link::path(), {});
  const MemoryRegion target = region_with(ends.client.domain(), Bytes(PendingOperations::size));
  Connector connector(io);
  connector.set_source_address(Link::path().client);
  connector.async_connect({Link::path().server, acceptor.local_endpoint().port()},
                          [](error_code, Connection) {});
  ConnectRequest request = next_request(acceptor);
  link.black_out();
  const PendingOperations pending(ends.server, target.remote());

  Child removal({"rdma", "link", "delete", Link::server_device()});
  CHECK(pending.await(*this) == error::device_removed);
  link.repair();
  check_serves_others();
  const Outcome<Connection> accepted;
  request.async_accept(accepted);
  CHECK(await(accepted).error() == error::device_removed);
  wait_for([&] { return removal.has_ended(); });
  Link::restore_server_device();
}

TEST_CASE_FIXTURE(Server, "a domain of another device is refused, and the set-up can go on") {
  const ProtectionDomain foreign = rdma_device().default_domain();
  const auto check_refuses = [&](auto& setup, const std::string& device) {
    const Thrown thrown = thrown_by([&] { return setup.use_domain(foreign), 0; });
    CHECK(thrown.code == error::wrong_device);
    CHECK_CONTAINS(thrown.what, foreign.device().name());
    CHECK_CONTAINS(thrown.what, device);
  };
  Connector connector(io);
  connector.set_source_address(Link::path().client);
  const Outcome<Route> resolved;
  connector.async_resolve({Link::path().server, acceptor.local_endpoint().port()}, resolved);
  Route route = value_of(resolved);
  check_refuses(route, Link::client_device());
  const Outcome<Connection> connected;
  route.async_connect(connected);

  ConnectRequest request = next_request(acceptor);
  check_refuses(request, Link::server_device());
  const Outcome<Connection> accepted;
  request.async_accept(accepted);
  Connection client = value_of(connected);
  Connection server = value_of(accepted);

  // Its key would mean nothing to this device, so the bytes are copied.
  const MemoryRegion region = region_with(foreign, pattern(1000));
  REQUIRE(send(client, region.buffer()).error() == success);
  CHECK(bytes_of(value_of(receive(server)).data()) == pattern(1000));
  CHECK(client.statistics().bytes_copied == 1000);
}

}  // namespace asio_rdma::test
