
#include "support/bed.hpp"

// clang-format off
#include ASIO_RDMA_ASIO(local/connect_pair.hpp)
#include ASIO_RDMA_ASIO(local/stream_protocol.hpp)
// clang-format on

namespace asio_rdma::test {
namespace {

constexpr std::array spinning_modes{Polling::busy(), Polling::adaptive(), Polling::adaptive(1ns)};

void write_for_ever(Connection& connection, asio::const_buffer bytes, RemoteBuffer remote) {
  connection.async_write(bytes, remote, [=, &connection](error_code error, std::size_t) {
    if (!error) write_for_ever(connection, bytes, remote);
  });
}

/// Whether the context comes to rest with a receive pending, within so many handlers.
bool falls_asleep(Pair& pair, std::size_t most_handlers) {
  pair.io.restart();
  for (std::size_t count = 0; count < most_handlers; ++count) {
    if (pair.io.poll_one() == 0) return true;
  }
  return false;
}

}  // namespace

TEST_CASE("in every mode messages arrive, and run() returns once nothing is pending") {
  Pair pair;
  for (const Polling mode : spinning_modes) {
    set_polling(pair.io, mode);
    for (int round = 0; round < 20; ++round) pair.check_usable();
    pair.io.restart();
    pair.io.run();
    set_polling(pair.io, Polling::events());
    pair.check_usable();
  }
}

TEST_CASE("under saturation, timers, sockets and other connections get their turn in every mode") {
  for (const Polling mode : {Polling::events(), Polling::adaptive(), Polling::busy()}) {
    Pair pair;
    set_polling(pair.io, mode);
    const MemoryRegion memory = region_with(pair.server.domain(), Bytes(8));
    for (int lane = 0; lane < 32; ++lane)
      write_for_ever(pair.client, memory.buffer(), memory.remote());
    pair.run_for(5ms);

    asio::local::stream_protocol::socket left(pair.io);
    asio::local::stream_protocol::socket right(pair.io);
    asio::local::connect_pair(left, right);
    const Outcome<> readable;
    left.async_wait(asio::socket_base::wait_read, readable);
    asio::post(pair.io, [&] { right.write_some(asio::buffer("x", 1)); });
    CHECK(pair.await(readable).error() == success);

    Acceptor acceptor(pair.io, {rdma_address(), 0});
    const Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    Connection client = pair.value_of(pair.connect(acceptor.local_endpoint()));
    Connection server = pair.value_of(accepted);
    pair.check_usable(client, server);

    pair.io.run_for(5ms);
    asio::post(pair.io, [&] { pair.io.stop(); });
    pair.io.run();
    CHECK(pair.client.statistics().bytes_written >= 32 * 8);
    pair.client.close();
  }
}

TEST_CASE("adaptive polling falls asleep and is woken; busy polling does not until it is told to") {
  Pair pair;
  const Outcome<Message> first;
  pair.server.async_receive_message(first);
  set_polling(pair.io, Polling::adaptive(1ms));
  CHECK(falls_asleep(pair, 100'000));
  pair.send(pair.client, {});
  CHECK(pair.await(first).error() == success);

  const Outcome<Message> second;
  pair.server.async_receive_message(second);
  set_polling(pair.io, Polling::busy());
  CHECK_FALSE(falls_asleep(pair, 300));
  set_polling(pair.io, Polling::events());
  CHECK(falls_asleep(pair, 10));
  pair.send(pair.client, {});
  CHECK(pair.await(second).error() == success);
}

}  // namespace asio_rdma::test
