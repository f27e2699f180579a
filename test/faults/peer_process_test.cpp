// A client's process is killed or stopped, while its host lives on.

#include <filesystem>

#include "faults/server.hpp"
#include "faults/support/baseline.hpp"
#include "faults/support/child.hpp"

namespace asio_rdma::test {
namespace {

/// A client in another process, which echoes messages and exposes some memory.
struct Visitor {
  explicit Visitor(Server& server)
      : process({std::filesystem::read_symlink("/proc/self/exe").replace_filename("test_peer"),
                 "visit", rdma_address().to_string(),
                 std::to_string(server.acceptor.local_endpoint().port())}),
        connection(server.accept(impatient)),
        memory(RemoteBuffer::from_bytes(server.value_of(server.receive(connection)).data())) {}

  Child process;
  Connection connection;
  RemoteBuffer memory;
};

/// The peer's kernel says goodbye for it. On RoCE the retries may run out before that arrives.
void check_is_departure(error_code error) {
  CAPTURE(error);
  CHECK((error == asio::error::connection_reset || error == error::peer_unreachable));
}

}  // namespace

TEST_CASE_FIXTURE(Server, "a killed client gives an idle receive eof, and disturbs no other") {
  Visitor visitor(*this);
  const Outcome<Message> received;
  visitor.connection.async_receive_message(received);
  visitor.process.kill();
  const Clock::time_point start = Clock::now();
  CHECK(await(received).error() == asio::error::eof);
  CHECK(Clock::now() - start < slack);
  CHECK_CONTAINS(visitor.connection.diagnostic(), "its process ended");
  check_serves_others();
}

TEST_CASE_FIXTURE(Server, "what is begun just after the peer was killed fails, each once") {
  const Baseline baseline;
  {
    Visitor visitor(*this);
    visitor.process.kill();
    const Clock::time_point start = Clock::now();
    const PendingOperations pending(visitor.connection, visitor.memory);
    check_is_departure(pending.await(*this));
    CHECK(pending.received.error() != success);
    CHECK(Clock::now() - start < impatient.send_timeout + slack);
  }
  baseline.check_restored();
}

TEST_CASE_FIXTURE(Server, "a peer that is killed amid traffic is reported once") {
  const Bytes bytes = pattern(30'000);
  for (const std::size_t progress : {0U, 3U, 20U}) {
    Visitor visitor(*this);
    Connection& connection = visitor.connection;
    std::size_t teardowns = 0;
    set_trace(io, [&](const TraceEvent& event) { teardowns += event.name == "ibv_destroy_qp"; });
    const Outcome<> ended;
    connection.async_wait_disconnect(ended);
    const std::vector<Sized> writes(2000);
    for (const Sized& each : writes) {
      connection.async_write(asio::buffer(bytes), visitor.memory, each);
    }
    REQUIRE(await(writes[progress]).error() == success);
    visitor.process.kill();

    const error_code error = await(writes.back()).error();
    // The kernel frees a dead process's objects newest first. A write that arrives after the region
    // has gone, and before the queue pair has, is refused for its key.
    if (on_iwarp() || error != error::remote_access) check_is_departure(error);
    const auto first_failed = std::find_if(writes.begin(), writes.end(), [](const Sized& each) {
      return static_cast<bool>(each.error());
    });
    CHECK(std::all_of(first_failed, writes.end(),
                      [&](const Sized& each) { return each.error() == error; }));
    await(ended);

    // Whichever report comes second changes nothing.
    const std::string diagnostic = connection.diagnostic();
    check_usable(bystander.client, bystander.server);
    CHECK(send(connection, {}).error() == error);
    CHECK(connection.diagnostic() == diagnostic);
    CHECK(teardowns == 1);
    set_trace(io, nullptr);
  }
}

TEST_CASE_FIXTURE(Server, "a stopped client is not taken for dead, and loses nothing") {
  Visitor visitor(*this);
  visitor.process.stop();
  const PendingOperations pending(visitor.connection, visitor.memory);
  for (const Sized& each : pending.transfers) CHECK(await(each).error() == success);
  run_until(
      [&] { return pending.ended.done() || visitor.connection.statistics().probes_sent > 8; });
  CHECK_FALSE(pending.ended.done());
  check_serves_others();
  visitor.process.resume();
  CHECK(bytes_of(value_of(pending.received).data()) == pending.bytes);
}

TEST_CASE_FIXTURE(Server, "sending to a stopped client ends in time, and the diagnostic says why") {
  Visitor visitor(*this);
  visitor.process.stop();
  const Clock::time_point start = Clock::now();
  for (std::size_t count = 0; count <= ConnectionOptions().receive_depth; ++count) {
    visitor.connection.async_send(asio::buffer("unread", 6), Sized());
  }
  const PendingOperations pending(visitor.connection, visitor.memory);
  // iWARP does not wait for a receive.
  CHECK(pending.await(*this) ==
        (on_iwarp() ? asio::error::connection_reset : asio::error::timed_out));
  CHECK(Clock::now() - start < impatient.send_timeout + slack);
  CHECK_CONTAINS(visitor.connection.diagnostic(),
                 on_iwarp() ? "finds no receive posted" : "may not be receiving");
  check_serves_others();
}

}  // namespace asio_rdma::test
