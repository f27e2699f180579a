#include <cstring>
#include <random>

#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

void check_delivered_then_eof(Bed& bed, Connection& receiver, std::size_t count, std::size_t size) {
  for (std::size_t number = 0; number < count; ++number) {
    CHECK(receiver.is_open());
    REQUIRE((bytes_of(bed.value_of(bed.receive(receiver)).data()) == pattern(size, number)));
  }
  CHECK(bed.receive(receiver).error() == asio::error::eof);
  CHECK(bed.receive(receiver).error() == asio::error::eof);
  CHECK_FALSE(receiver.is_open());
}

Outcome<> wait_for_end(Bed& bed, Connection& connection) {
  const Outcome<> ended;
  connection.async_wait_disconnect(ended);
  return bed.await(ended);
}

}  // namespace

TEST_CASE("messages that arrived before the peer left are delivered before eof") {
  constexpr std::size_t count = 4;
  for (const std::size_t size : {1U, 2U << 20}) {
    for (const bool from_client : {true, false}) {
      Pair pair({.receive_depth = count, .receive_buffer_size = size + 4});
      pair.check_usable();
      Connection& sender = from_client ? pair.client : pair.server;
      Connection& receiver = from_client ? pair.server : pair.client;
      std::vector<Bytes> messages;
      for (std::size_t number = 0; number < count; ++number) {
        sender.async_send(asio::buffer(messages.emplace_back(pattern(size, number))), Sized());
      }
      CHECK(pair.disconnect(sender).error() == success);
      sender.close();
      CHECK(wait_for_end(pair, receiver).error() == success);
      check_delivered_then_eof(pair, receiver, count, size);
    }
  }
}

TEST_CASE("a stalled receiver finds both the messages and the disconnect, in that order") {
  Bed sending;
  Bed stalled;
  Acceptor acceptor(sending.io, {rdma_address(), 0});
  const Outcome<Connection> accepted;
  acceptor.async_accept(stalled.io, accepted);
  Connection client = sending.value_of(sending.connect(acceptor.local_endpoint()));
  Connection server = sending.value_of(accepted);

  const Outcome<> ended;
  server.async_wait_disconnect(ended);
  for (std::size_t number = 0; number < 50; ++number) {
    REQUIRE(sending.send(client, asio::buffer(pattern(100, number))).error() == success);
  }
  CHECK(sending.disconnect(client).error() == success);
  client.close();
  CHECK(stalled.await(ended).error() == success);
  check_delivered_then_eof(stalled, server, 50, 100);
}

TEST_CASE(
    "disconnecting after the peer, twice, and at the same time succeeds where there is proof") {
  for (int round = 0; round < 40; ++round) {
    Pair pair;
    pair.check_usable();
    // On iWARP the end that is still there can no longer check its last send. A read does it now.
    const MemoryRegion near = region_with(pair.client.domain(), Bytes(1));
    const MemoryRegion far = region_with(pair.server.domain(), Bytes(1));
    pair.value_of(pair.read(pair.client, near.buffer(), far.remote()));
    pair.value_of(pair.read(pair.server, far.buffer(), near.remote()));
    const std::array<Outcome<>, 3> ends;
    pair.client.async_disconnect(ends[0]);
    pair.client.async_disconnect(ends[1]);
    if (round % 2 == 0) CHECK(wait_for_end(pair, pair.server).error() == success);
    pair.server.async_disconnect(ends[2]);
    for (const auto& end : ends) CHECK(pair.await(end).error() == success);
    CHECK(pair.disconnect(pair.client).error() == success);
    CHECK(pair.disconnect(pair.server).error() == success);
  }
}

// The end that drains first hangs up, and RDMA has no half-close to spare the other's sends.
TEST_CASE("when both ends send and disconnect, only one whose sends were cut off is told so") {
  constexpr std::size_t count = 8;
  for (int round = 0; round < 20; ++round) {
    // Without receives for all of them, the server's sends cannot drain.
    const bool server_is_held_up = !on_iwarp() && round % 4 == 0;
    Pair pair({.receive_depth = server_is_held_up ? count / 2 : 2 * count}, {});
    pair.check_usable();
    const std::array<Connection*, 2> ends{&pair.client, &pair.server};
    const std::array<std::array<Sized, count>, 2> sends;
    const std::array<Outcome<>, 2> disconnects;
    for (std::size_t number = 0; number < count; ++number) {
      for (const std::size_t end : {0U, 1U}) {
        ends[end]->async_send(asio::const_buffer(), sends[end][number]);
      }
    }
    for (const std::size_t end : {0U, 1U}) ends[end]->async_disconnect(disconnects[end]);
    for (const auto& each : disconnects) pair.await(each);

    for (const std::size_t end : {0U, 1U}) {
      std::size_t succeeded = 0;
      for (const Sized& each : sends[end]) succeeded += pair.await(each).error() ? 0U : 1U;
      error_code promised = succeeded == count ? success : asio::error::connection_reset;
      CHECK(sends[end].back().error() == promised);
      if (on_iwarp() && !promised && disconnects[end].error()) promised = error::delivery_unknown;
      CHECK(disconnects[end].error() == promised);
      CHECK(pair.disconnect(*ends[end]).error() == promised);
      // On iWARP a send's success says only that the local adapter has it.
      if (!on_iwarp() || !promised) CHECK(ends[1 - end]->statistics().unread_messages >= succeeded);
    }
    CHECK((disconnects[0].error() == success || disconnects[1].error() == success));
    if (server_is_held_up) CHECK(disconnects[1].error() == asio::error::connection_reset);
  }
}

TEST_CASE("a disconnect does not report success when messages did not arrive") {
  Pair pair({.send_timeout = 300ms}, {.receive_depth = 2});
  for (int count = 0; count < 4; ++count) pair.client.async_send(asio::buffer("x", 1), Sized());
  // On iWARP the peer's adapter takes them all, and objects a moment later.
  if (on_iwarp()) wait_for_end(pair, pair.server);
  const error_code error = pair.disconnect(pair.client).error();
  if (on_iwarp()) {
    CHECK((error == error::delivery_unknown || error == asio::error::connection_reset));
  } else {
    CHECK(error == asio::error::timed_out);
  }
}

TEST_CASE("a peer that disconnected is not called unreachable, however late the loop looks") {
  Pair pair({.tuning = {.ack_timeout = 4ms}});
  // RoCE's few milliseconds of retries may not be enough for a busy machine.
  if (on_iwarp()) pair.check_usable();
  pair.server.close();
  pair.client.async_send(asio::const_buffer(), Sized());
  Bed().run_for(1500ms);
  CHECK(pair.receive(pair.client).error() == asio::error::eof);
}

TEST_CASE("after its own disconnect an end can read what had arrived, and send nothing") {
  Pair pair;
  pair.check_usable();
  REQUIRE(pair.send(pair.server, asio::buffer("last", 4)).error() == success);
  pair.client.async_wait_disconnect(Outcome<>());
  pair.run_until([&] { return pair.client.statistics().unread_messages == 1; });
  const Outcome<> disconnected;
  pair.client.async_disconnect(disconnected);
  CHECK(pair.send(pair.client, {}).error() == asio::error::shut_down);
  CHECK(pair.await(disconnected).error() == success);
  CHECK_FALSE(pair.client.is_open());
  CHECK(pair.client.diagnostic().empty());
  CHECK(text_of(pair.value_of(pair.receive(pair.client)).data()) == "last");
  CHECK(pair.receive(pair.client).error() == asio::error::eof);
  CHECK(pair.send(pair.client, {}).error() == asio::error::shut_down);
}

TEST_CASE("close aborts what is pending, and later operations give bad_descriptor") {
  Pair pair({.send_depth = 1});
  const MemoryRegion remote = MemoryRegion::allocate(pair.server.domain(), 1 << 20, all_access);
  Bytes local(1 << 20);
  const Endpoint peer = pair.client.remote_endpoint();
  const std::array<Sized, 3> transfers;
  const std::array<Outcome<>, 2> waits;
  pair.client.async_read(asio::buffer(local), remote.remote(), transfers[0]);
  pair.client.async_send(asio::buffer("never", 5), transfers[1]);
  pair.client.async_receive(asio::buffer(local), transfers[2]);
  pair.client.async_wait_disconnect(waits[0]);
  pair.client.async_disconnect(waits[1]);
  pair.client.close();

  CHECK_FALSE(pair.client.is_open());
  CHECK(pair.client.native_handle().queue_pair == nullptr);
  CHECK(pair.client.remote_endpoint() == peer);
  for (const auto& each : transfers)
    CHECK(pair.await(each).error() == asio::error::operation_aborted);
  for (const auto& each : waits) CHECK(pair.await(each).error() == asio::error::operation_aborted);
  CHECK(pair.send(pair.client, {}).error() == asio::error::bad_descriptor);
  CHECK(pair.receive(pair.client).error() == asio::error::bad_descriptor);
  CHECK(pair.disconnect(pair.client).error() == asio::error::bad_descriptor);

  CHECK(pair.receive(pair.server).error() == asio::error::eof);
  CHECK(pair.send(pair.server, {}).error() == asio::error::connection_reset);
  CHECK_CONTAINS(pair.server.diagnostic(), "disconnected");
}

TEST_CASE("once a handler runs or close returns, the adapter leaves the memory alone") {
  constexpr std::size_t size = 8 << 20;
  for (const bool close : {false, true}) {
    Pair pair;
    const MemoryRegion remote = region_with(pair.server.domain(), Bytes(size, 0xee));
    const MemoryRegion sink = MemoryRegion::allocate(pair.client.domain(), size, all_access);
    const auto overwrite = [&] { std::memset(sink.buffer().data(), 0x11, size); };
    const Sized read;
    pair.client.async_read(sink.buffer(), remote.remote(), read);
    if (close) {
      pair.server.async_write(remote.buffer(), sink.remote(), Sized());
      pair.client.close();
      overwrite();
      CHECK(pair.await(read).error() == asio::error::operation_aborted);
    } else {
      pair.client.cancel();
      CHECK(pair.value_of(read) == size);
      overwrite();
    }
    pair.run_for(1s);
    CHECK((bytes_of(sink.buffer()) == Bytes(size, 0x11)));
  }
}

TEST_CASE("full queues on a shared completion queue can all be flushed") {
  for (const std::size_t depth : {255U, 256U, 511U, 512U}) {
    const ConnectionOptions options{
        .send_depth = depth, .receive_depth = depth, .receive_buffer_size = 8};
    Pair pair(options);
    Acceptor acceptor(pair.io, {rdma_address(), 0}, options);
    const Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    Connection client = pair.value_of(pair.connect(acceptor.local_endpoint(), options));
    Connection server = pair.value_of(accepted);

    const std::vector<Sized> sends(2 * depth);
    for (std::size_t index = 0; index < depth; ++index) {
      client.async_send(asio::const_buffer(), sends[2 * index]);
      server.async_send(asio::const_buffer(), sends[2 * index + 1]);
    }
    client.close();
    for (const Sized& send : sends) pair.await(send);
    pair.check_usable();
  }
}

TEST_CASE("depths above what the device's completion queue holds are lowered") {
  Pair pair({.send_depth = 10'000'000, .receive_depth = 10'000'000, .receive_buffer_size = 4}, {});
  const ConnectionLimits limits = pair.client.limits();
  const DeviceLimits device = pair.client.device().limits();
  CHECK(limits.receive_depth >=
        std::min({device.max_queue_depth, device.max_completions / 2 - 1, std::size_t{16'000}}));
  CHECK(limits.send_depth + limits.receive_depth < device.max_completions);
  pair.check_usable();
}

TEST_CASE("run() returns when nothing is pending, and idle objects hold no work") {
  Pair pair;
  const Acceptor idle(pair.io, {rdma_address(), 0});
  std::size_t calls = 0;
  const auto count = [&](error_code error, auto) { calls += error ? 100U : 1U; };
  pair.server.async_receive_message(count);
  pair.client.async_send(asio::buffer("x", 1), count);
  pair.io.restart();
  pair.io.run();
  CHECK(calls == 2);
  pair.io.restart();
  CHECK(pair.io.run() == 0);
}

TEST_CASE("connections leave nothing behind, however they end") {
  const std::string before = settled_resources();
  CHECK_CONTAINS(before, "lqpn 0 srqn 0 cqn 0 mrn 0 pdn 0 cm-idn 0");
  for (int way = 0; way < 3; ++way) {
    Pair pair;
    pair.check_usable();
    if (way == 0) pair.disconnect(pair.client);
    if (way == 1) pair.send(pair.client, asio::buffer(Bytes(5000)));
    if (way == 2) pair.client.async_receive_message(Outcome<Message>());
  }
  CHECK(settled_resources() == before);
}

TEST_CASE("random operations, cancels and closes: every handler runs once, none before its turn") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Pair pair({.send_depth = 1 + random() % 4, .receive_depth = 64, .send_timeout = 5s});
    pair.check_usable();
    const MemoryRegion remote = MemoryRegion::allocate(pair.server.domain(), 100'000, all_access);
    Bytes local(100'000);
    std::vector<Sized> transfers;
    std::vector<Sized> after_close;
    std::vector<Outcome<>> waits;
    std::array<bool, 2> closed{};

    for (int step = 0; step < 60; ++step) {
      const std::size_t side = random() % 2;
      Connection& end = side == 0 ? pair.client : pair.server;
      const asio::mutable_buffer bytes =
          asio::buffer(local, random() % 2 == 0 ? random() % 100 : random() % 100'000);
      const auto next = [&] { return (closed[side] ? after_close : transfers).emplace_back(); };
      const auto choice = random() % 100;
      if (choice < 20) {
        end.async_send(asio::buffer(bytes, 4096), next());
      } else if (choice < 35) {
        end.async_write(bytes, remote.remote(), PostOptions{.fence = random() % 4 == 0}, next());
      } else if (choice < 50) {
        end.async_read(bytes, remote.remote(), next());
      } else if (choice < 65) {
        end.async_receive(bytes, next());
      } else if (choice < 70) {
        end.async_wait_disconnect(waits.emplace_back());
      } else if (choice < 72) {
        end.async_disconnect(waits.emplace_back());
      } else if (choice < 80) {
        end.cancel();
      } else if (choice < 81) {
        end.close();
        closed[side] = true;
      } else {
        pair.run_for(0s);
      }
    }
    pair.client.close();
    for (const auto& each : waits) pair.await(each);
    for (const Sized& each : transfers)
      CHECK((pair.await(each).error() == success || each.result() == 0));
    for (const Sized& each : after_close)
      CHECK(pair.await(each).error() == asio::error::bad_descriptor);
  }
}

}  // namespace asio_rdma::test
