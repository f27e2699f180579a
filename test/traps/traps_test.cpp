// The traps of docs/rdma-cm.md. Each case falls into one on purpose, and prints what happens.

#include <rdma/rdma_cma.h>

#include <future>
#include <iostream>

#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

using Clock = std::chrono::steady_clock;

long milliseconds_since(Clock::time_point start) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start).count();
}

/// How long a send takes whose receiver is 20 ms late.
long time_late_receive(Clock::duration delay) {
  Pair pair({.receive_depth = 1, .tuning = {.peer_rnr_delay = delay}});
  pair.send(pair.client, {});
  const Clock::time_point start = Clock::now();
  const Sized sent;
  pair.client.async_send(asio::const_buffer(), sent);
  pair.run_for(20ms);
  pair.receive(pair.server);
  CHECK(pair.await(sent).error() == success);
  return milliseconds_since(start);
}

int count_until_eof(Pair& pair) {
  for (int count = 0;; ++count) {
    const error_code error = pair.receive(pair.server).error();
    if (!error) continue;
    CHECK(error == asio::error::eof);
    return count;
  }
}

}  // namespace

TEST_CASE("rnr: a send that finds no receive waits 655 ms, or for ever") {
  if (transport_lacks("RNR retry")) return;
  const long with_default = time_late_receive(655ms);
  std::cout << "a receiver is 20 ms late; with rdma_cm's delay the send takes " << with_default
            << " ms, and with ours " << time_late_receive(Tuning().peer_rnr_delay) << " ms\n";
  CHECK(with_default >= 600);

  Pair deaf({.send_timeout = 1s}, {.receive_depth = 0});
  CHECK(deaf.send(deaf.client, {}).error() == asio::error::timed_out);
  std::cout << "a receiver never receives: " << deaf.client.diagnostic() << '\n';
}

TEST_CASE("acknowledgement: rdma_destroy_id waits for each event that was fetched") {
  rdma_event_channel* const channel = rdma_create_event_channel();
  rdma_cm_id* id = nullptr;
  rdma_cm_event* event = nullptr;
  REQUIRE(channel != nullptr);
  REQUIRE(rdma_create_id(channel, &id, nullptr, RDMA_PS_TCP) == 0);
  REQUIRE(rdma_resolve_addr(id, nullptr, Endpoint(rdma_address(), 1).data(), 10'000) == 0);
  REQUIRE(rdma_get_cm_event(channel, &event) == 0);

  std::future<int> destroyed = std::async(std::launch::async, rdma_destroy_id, id);
  CHECK(destroyed.wait_for(1s) == std::future_status::timeout);
  std::cout << "after 1 s, rdma_destroy_id has not returned\n";
  rdma_ack_cm_event(event);
  CHECK(destroyed.get() == 0);
  std::cout << "after rdma_ack_cm_event, it has\n";
  rdma_destroy_event_channel(channel);
}

TEST_CASE("last message: a disconnect drops what is posted, and the peer sees an ordinary end") {
  if (transport_lacks("RNR retry")) return;
  for (const bool waits : {false, true}) {
    Pair pair({.receive_depth = 4});
    for (int count = 0; count < 4; ++count) pair.send(pair.client, {});
    for (int count = 4; count < 32; ++count) pair.client.async_send(asio::const_buffer(), Sized());
    waits ? pair.client.async_disconnect(Outcome<>()) : pair.client.close();
    const int arrived = count_until_eof(pair);
    std::cout << (waits ? "async_disconnect: " : "close, which calls rdma_disconnect at once: ")
              << arrived << " of 32 messages arrive, and then eof\n";
    CHECK(arrived == (waits ? 32 : 4));
  }
}

TEST_CASE("iwarp: a send that finds no receive succeeds, and ends the connection") {
  Pair pair({}, {.receive_depth = 1});
  pair.send(pair.client, {});
  const Sized sent;
  const Outcome<> ended;
  pair.client.async_send(asio::const_buffer(), sent);
  pair.client.async_wait_disconnect(ended);
  if (!on_iwarp()) {
    pair.receive(pair.server);
    CHECK(pair.await(sent).error() == success);
    std::cout << "on RoCE the send waits for the receiver; try --iwarp\n";
    return;
  }
  std::cout << "the send: " << pair.await(sent).error().message() << '\n';
  pair.await(ended);
  CHECK_FALSE(pair.client.is_open());
  std::cout << "the connection: " << pair.client.diagnostic() << '\n';
}

}  // namespace asio_rdma::test
