// What holds on RDMA alone, where a large message waits at its sender until it is asked for.

#include "support/message_sockets.hpp"

namespace asio_rdma::test {
TEST_SUITE_BEGIN("rdma");

namespace {

constexpr std::size_t midway_size = 1 << 20;

/// Starts a message that takes many grants or credits, and calls `act` once its first bytes have
/// gone.
auto act_midway(MessageSockets& sockets, void (*act)(MessageSockets&)) {
  const auto sent = sockets.start_send(sockets.client, midway_size);
  const auto received = sockets.transfer_of(Bytes(midway_size));
  std::vector<asio::mutable_buffer> parts;
  for (auto rest = asio::mutable_buffer(asio::buffer(*received.bytes)); rest.size() != 0;
       rest += 64 << 10) {
    parts.push_back(asio::buffer(rest, 64 << 10));
  }
  sockets.server.async_receive(parts, Sized(received));
  // One turn of the engine could move all of it, so messages the other way make handlers run.
  bool has_acted = false;
  const std::function<void(error_code, std::size_t)> look = [&](error_code, std::size_t) {
    const Statistics statistics = sockets.client.statistics();
    REQUIRE(statistics.messages_sent == 0);
    has_acted = statistics.bytes_written + statistics.bytes_copied != 0;
    if (has_acted) return act(sockets);
    sockets.server.async_send(asio::const_buffer(), Sized());
    sockets.client.async_receive(asio::mutable_buffer(), look);
  };
  look({}, 0);
  sockets.run_until([&] { return has_acted; });
  return std::pair(sent, received);
}

/// `leave` is called in the middle of a message from the client to the server.
void check_leaving(void (*leave)(MessageSockets&), error_code at_sender, error_code at_receiver) {
  const std::string before = settled_resources();
  for (const MessageOptions& options : {with_grants, without_grants}) {
    CAPTURE(*options.grant_threshold);
    MessageSockets sockets(options);
    const auto [sent, received] = act_midway(sockets, leave);
    CHECK(sockets.await(received).error() == at_receiver);
    CHECK(received.result() == 0);
    const Bytes at_completion = *received.bytes;
    CHECK(sockets.await(sent).error() == at_sender);
    CHECK(sent.result() == 0);
    sockets.run_dry();
    CHECK((*received.bytes == at_completion));
  }
  CHECK(settled_resources() == before);
}

}  // namespace

TEST_CASE("a message of 16 MiB between ordinary buffers is not copied") {
  MessageSockets sockets;
  sockets.start_send(sockets.client, 16 << 20);
  sockets.check_has(sockets.start_receive(sockets.server, 16 << 20), 16 << 20);
  CHECK(sockets.client.statistics().bytes_copied == 0);
  CHECK(sockets.client.statistics().bytes_written == 16 << 20);
  CHECK(sockets.server.statistics().bytes_copied == 0);
}

TEST_CASE("a few bytes across a page boundary are written intact, also behind a long write") {
  constexpr std::size_t size = 3 << 20;
  constexpr std::size_t page = 4096;
  MessageSockets sockets({.grant_threshold = 0});
  const MemoryRegion source = region_with(sockets.client.domain(), pattern(size));
  REQUIRE(reinterpret_cast<std::uintptr_t>(source.buffer().data()) % page == 0);
  for (const std::size_t few : {3U, 4U, 9U, 20U, 31U, 32U, 33U}) {
    CAPTURE(few);
    // Soft-iWARP's own thread sends whatever waits behind the first part.
    const std::array<asio::const_buffer, 3> parts{
        source.buffer(), asio::buffer(source.buffer() + (page - 1), few),
        asio::buffer(source.buffer() + (2 * page + 1 - few), few)};
    Bytes expected(size + 2 * few);
    asio::buffer_copy(asio::buffer(expected), parts);
    sockets.client.async_send(parts, Sized());
    const auto received = sockets.start_receive(sockets.server, expected.size());
    REQUIRE(sockets.value_of(received) == expected.size());
    CHECK((received.moved() == expected));
  }
  CHECK(sockets.client.statistics().bytes_copied == 0);
}

TEST_CASE("each end's grant_threshold governs its own memory") {
  MessageSockets sockets(with_grants, without_grants);
  sockets.start_send(sockets.client, 300'000);
  sockets.check_receives(sockets.server, 300'000);
  CHECK(sockets.client.statistics().bytes_written == 0);
  sockets.start_send(sockets.server, 200'000);
  sockets.check_receives(sockets.client, 200'000);
  CHECK(sockets.server.statistics().bytes_written == 200'000);
  CHECK(sockets.server.statistics().bytes_copied == 500'000);
  CHECK(sockets.client.statistics().bytes_copied == 300'000);
}

TEST_CASE("a socket has a domain of its own, unless it is told to share") {
  MessageSockets own;
  CHECK(own.client.domain());
  CHECK(own.client.domain() != own.server.domain());
  CHECK(own.client.domain() != rdma_device().default_domain());
  MessageSockets shared({.shared_domain = true});
  CHECK(shared.server.domain() == rdma_device().default_domain());
}

TEST_CASE_FIXTURE(MessageSockets, "a large message that is skipped is never transferred") {
  const Sized sent = start_send(client, 300'000);
  value_of(start_next_size(server));
  server.skip();
  CHECK(value_of(sent) == 300'000);
  CHECK(client.statistics().bytes_written + client.statistics().bytes_copied == 0);
}

TEST_CASE("a large send that waits is cancelled without effect, and the socket lives") {
  MessageSockets sockets(either_way());
  asio::cancellation_signal signal;
  const Bytes bytes(400'000);
  const Sized cancelled;
  sockets.client.async_send(asio::buffer(bytes),
                            asio::bind_cancellation_slot(signal.slot(), cancelled));
  sockets.start_send(sockets.client, 300'000);
  sockets.start_send(sockets.client, 3);
  CHECK(sockets.value_of(sockets.start_next_size(sockets.server)) == 400'000);

  // Its answer crosses the withdrawal.
  const auto received = sockets.start_receive(sockets.server, 400'000);
  signal.emit(asio::cancellation_type::total);
  CHECK(sockets.await(cancelled).error() == asio::error::operation_aborted);
  sockets.check_has(received, 300'000);
  sockets.check_receives(sockets.server, 3);
  sockets.check_usable();
}

TEST_CASE("a send that waits for credit is cancelled without effect") {
  MessageSockets sockets({.window = 8});
  for (std::size_t size = 0; size < 8; ++size) {
    sockets.value_of(sockets.start_send(sockets.client, size));
  }
  const Sized waiting = sockets.start_send(sockets.client, 8);
  CHECK(sockets.client.statistics().waiting_operations == 1);
  sockets.client.cancel();
  CHECK(sockets.await(waiting).error() == asio::error::operation_aborted);
  for (std::size_t size = 0; size < 8; ++size) sockets.check_receives(sockets.server, size);
  sockets.check_usable();
}

TEST_CASE("a send and a receive whose bytes are on their way get their real results") {
  MessageSockets sockets(either_way());
  const auto [sent, received] = act_midway(sockets, [](MessageSockets& ends) {
    ends.client.cancel();
    ends.server.cancel();
  });
  sockets.check_has(received, midway_size);
  CHECK(sockets.value_of(sent) == midway_size);
}

TEST_CASE("when the peer stops receiving, sends that wait give broken_pipe") {
  MessageSockets sockets;
  const Sized offered = sockets.start_send(sockets.client, 300'000);
  const Sized behind = sockets.start_send(sockets.client, 1);
  SUBCASE("shutdown") { sockets.server.shutdown(MessageSocket::shutdown_receive); }
  SUBCASE("close") { sockets.server.close(); }
  CHECK(sockets.await(offered).error() == asio::error::broken_pipe);
  CHECK(sockets.await(behind).error() == asio::error::broken_pipe);
  CHECK(sockets.await(sockets.start_send(sockets.client, 1)).error() == asio::error::broken_pipe);
  CHECK(sockets.await(sockets.start_close(sockets.client)).error() == asio::error::broken_pipe);
}

TEST_CASE_FIXTURE(MessageSockets, "two ends that close with large sends pending do not wait") {
  const std::array<Sized, 2> sends{start_send(client, 300'000), start_send(server, 300'000)};
  const std::array closes{start_close(client), start_close(server)};
  for (const Sized& each : sends) CHECK(await(each).error() == asio::error::broken_pipe);
  for (const Outcome<>& each : closes) CHECK(await(each).error() == asio::error::broken_pipe);
}

TEST_CASE_FIXTURE(MessageSockets, "close aborts a large send that waits, and the peer gets eof") {
  value_of(start_send(client, 1));
  const Sized offered = start_send(client, 300'000);
  client.close();
  CHECK(await(offered).error() == asio::error::operation_aborted);
  check_receives(server, 1);
  CHECK(error_of_receive(server) == asio::error::eof);
}

TEST_CASE("async_close waits only for linger") {
  MessageSockets sockets({.linger = 50ms});
  const Sized offered = sockets.start_send(sockets.client, 300'000);
  CHECK(sockets.await(sockets.start_close(sockets.client)).error() == asio::error::timed_out);
  CHECK(sockets.await(offered).error() != success);
  CHECK(sockets.error_of_receive(sockets.server) == asio::error::connection_reset);
}

TEST_CASE_FIXTURE(MessageSockets, "a send that passes its expiry aborts the socket") {
  client.expires_after(20ms);
  CHECK(await(start_send(client, 300'000)).error() == asio::error::timed_out);
  CHECK_FALSE(client.is_open());
  CHECK(error_of_receive(server) == asio::error::connection_reset);
}

TEST_CASE("a receiver that pauses does not count toward send_timeout") {
  MessageSockets sockets({.send_timeout = 1s});
  const Sized sent = sockets.start_send(sockets.client, 150'000);
  sockets.run_for(1500ms);
  sockets.check_receives(sockets.server, 150'000);
  CHECK(sockets.value_of(sent) == 150'000);
}

TEST_CASE("an end that leaves in the middle of a message delivers no part of it") {
  using namespace asio::error;
  SUBCASE("the sender aborts") {
    check_leaving([](auto& ends) { ends.client.abort(); }, operation_aborted, connection_reset);
  }
  SUBCASE("the sender closes") {
    check_leaving([](auto& ends) { ends.client.close(); }, operation_aborted, connection_reset);
  }
  SUBCASE("the receiver closes") {
    check_leaving([](auto& ends) { ends.server.close(); }, connection_reset, operation_aborted);
  }
  SUBCASE("the receiver closes in order") {
    check_leaving([](auto& ends) { ends.start_close(ends.server); }, broken_pipe,
                  operation_aborted);
  }
  SUBCASE("the receiver shuts down") {
    check_leaving([](auto& ends) { ends.server.shutdown(MessageSocket::shutdown_receive); },
                  broken_pipe, eof);
  }
}

TEST_SUITE_END();
}  // namespace asio_rdma::test
