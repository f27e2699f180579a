#include <random>

#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

using std::chrono::steady_clock;

/// Keeps `window` messages going round: each that arrives at one end is answered by one of its own.
class Volley {
 public:
  Volley(Connection& end, std::size_t to_send) : end_(end), to_send_(to_send) {}

  void serve(std::size_t window) {
    for (std::size_t count = 0; count < window; ++count) send();
  }

  void listen() {
    end_.async_receive_message([this](error_code error, Message message) {
      if (error == asio::error::operation_aborted) return;
      REQUIRE(error == success);
      message = {};
      ++received;
      if (between_messages) between_messages();
      send();
      listen();
    });
  }

  std::size_t sent = 0;
  std::size_t received = 0;
  std::function<void()> between_messages;

 private:
  void send() {
    if (to_send_ == 0) return;
    --to_send_;
    end_.async_send(asio::buffer("ball", 4), [this](error_code error, std::size_t) {
      REQUIRE(error == success);
      ++sent;
    });
  }

  Connection& end_;
  std::size_t to_send_;
};

void play(Pair& pair, std::size_t count, std::size_t window, std::function<void()> pause = {}) {
  Volley client(pair.client, count);
  Volley server(pair.server, count);
  server.between_messages = std::move(pause);
  client.listen();
  server.listen();
  client.serve(window);
  pair.run_until([&] { return std::min({client.received, client.sent, server.sent}) == count; });
  CHECK(server.received == count);
}

}  // namespace

TEST_CASE("a send to a peer that posts no receive ends at send_timeout, and says why") {
  Pair pair({.send_timeout = 400ms}, {.receive_depth = 0});
  const Outcome<> ended;
  pair.client.async_wait_disconnect(ended);
  const auto start = steady_clock::now();
  const Sized sent = pair.send(pair.client, asio::buffer("x", 1));
  pair.await(ended);
  if (on_iwarp()) {
    CHECK_CONTAINS(pair.client.diagnostic(), "Stream");
  } else {
    CHECK(sent.error() == asio::error::timed_out);
    CHECK(ended.error() == asio::error::timed_out);
    CHECK(steady_clock::now() - start >= 400ms);
    CHECK_CONTAINS(pair.client.diagnostic(),
                   "400 ms (send_timeout); the peer may not be receiving");
  }
  CHECK_FALSE(pair.client.is_open());
}

TEST_CASE("with a finite retry count that send ends with peer_not_receiving") {
  if (transport_lacks("RNR retry")) return;
  for (const unsigned retries : {0U, 3U}) {
    Pair pair({}, {.receive_depth = 0, .tuning = {.peer_rnr_retry_count = retries}});
    CHECK(pair.send(pair.client, asio::buffer("x", 1)).error() == error::peer_not_receiving);
    CHECK_CONTAINS(pair.client.diagnostic(), "a send of 1 bytes");
  }
}

TEST_CASE("an overrun is retried on RoCE; on iWARP it ends the connection and points to Stream") {
  Pair pair({.receive_depth = 2});
  const Outcome<> ended;
  pair.server.async_wait_disconnect(ended);
  for (int count = 0; count < 3; ++count) pair.client.async_send(asio::buffer("x", 1), Sized());
  pair.run_until(
      [&] { return on_iwarp() ? ended.done() : pair.server.statistics().unread_messages == 2; });
  CHECK(pair.receive(pair.server).error() == success);
  CHECK(pair.receive(pair.server).error() == success);
  CHECK(pair.receive(pair.server).error() == (on_iwarp() ? asio::error::eof : success));
  if (on_iwarp()) {
    CHECK_CONTAINS(pair.server.diagnostic(), "all 2 receive buffers");
    CHECK_CONTAINS(pair.server.diagnostic(), "Stream");
  }
}

TEST_CASE("a slow receiver loses nothing, outlasts send_timeout, and causes no stalls of 655 ms") {
  if (transport_lacks("RNR retry")) return;
  constexpr std::size_t count = 100;
  for (const bool from_client : {true, false}) {
    Pair pair({.receive_depth = 1, .send_timeout = 1400ms});
    Connection& sender = from_client ? pair.client : pair.server;
    Connection& receiver = from_client ? pair.server : pair.client;
    std::vector<Bytes> messages;
    const std::vector<Sized> sends(count);
    for (std::size_t number = 0; number < count; ++number) {
      sender.async_send(asio::buffer(messages.emplace_back(pattern(50, number))), sends[number]);
    }
    // Each message but the first finds no receive. With rdma_cm's delay, each would be that late.
    std::size_t long_waits = 0;
    for (const Bytes& expected : messages) {
      const auto start = steady_clock::now();
      const Message held = pair.value_of(pair.receive(receiver));
      long_waits += steady_clock::now() - start > 500ms ? 1U : 0U;
      REQUIRE(bytes_of(held.data()) == expected);
      pair.run_for(15ms);
    }
    CHECK(pair.await(sends.back()).error() == success);
    CHECK(long_waits < count / 20);
  }
}

TEST_CASE("thousands of sends each way fit through a depth of 4" * doctest::timeout(400)) {
  Pair pair({.send_depth = 4});
  play(pair, static_cast<std::size_t>(repetitions(100'000)), 32);
}

TEST_CASE("a long ping-pong with random pauses strands no completion") {
  Pair pair({.send_timeout = 0s, .keepalive = 0s});
  std::mt19937 random(10);
  play(pair, 3000, 1, [&] {
    const auto end = steady_clock::now() + std::chrono::microseconds(random() % 300);
    while (steady_clock::now() < end) {
    }
  });
}

TEST_CASE(
    "keepalive probes an idle peer unseen, and the server of iWARP hardware never speaks first") {
  const auto start = steady_clock::now();
  Pair pair({.keepalive = 20ms});
  const Outcome<Message> nothing;
  pair.server.async_receive_message(nothing);
  pair.run_until([&] { return pair.client.statistics().probes_sent >= 5; });
  if (on_iwarp() && rdma_device().driver() != "siw") {
    CHECK(pair.server.statistics().probes_sent == 0);
  } else {
    pair.run_until([&] { return pair.server.statistics().probes_sent != 0; });
    // Soft-iWARP's client must have read the reply first.
    if (on_iwarp()) CHECK(steady_clock::now() - start >= 1s);
  }
  CHECK_FALSE(nothing.done());

  REQUIRE(pair.send(pair.client, {}).error() == success);
  pair.await(nothing);
  pair.server.async_wait_disconnect(Outcome<>());
  pair.run_until([&] { return pair.server.statistics().probes_sent >= 5; });
  CHECK(pair.server.statistics().messages_received == 1);
  pair.check_usable();
}

TEST_CASE("a context that was idle past its deadlines finds its connections healthy") {
  Pair pair({.send_timeout = 1500ms, .keepalive = 10ms});
  pair.check_usable();
  const Sized sent;
  pair.client.async_send(asio::buffer("x", 1), sent);
  Bed().run_for(2s);
  CHECK(pair.await(sent).error() == success);
  CHECK(pair.receive(pair.server).error() == success);
  pair.check_usable();
}

TEST_CASE("a saturated connection leaves room for a timer and for another connection") {
  Pair busy;
  Volley client(busy.client, SIZE_MAX);
  Volley server(busy.server, SIZE_MAX);
  client.listen();
  server.listen();
  client.serve(32);
  busy.run_for(50ms);

  Acceptor acceptor(busy.io, {rdma_address(), 0});
  const Outcome<Connection> accepted;
  acceptor.async_accept(accepted);
  Connection second_client = busy.value_of(busy.connect(acceptor.local_endpoint()));
  Connection second_server = busy.value_of(accepted);
  busy.check_usable(second_client, second_server);
  CHECK(client.received > 0);
}

TEST_CASE("try_receive_message posts sends that were held back, so spinning on it cannot hang") {
  Pair pair({.send_depth = 1});
  for (int count = 0; count < 3; ++count) pair.client.async_send(asio::const_buffer(), Sized());
  int arrived = 0;
  wait_for([&] {
    CHECK_FALSE(pair.client.try_receive_message());
    if (pair.server.try_receive_message()) ++arrived;
    return arrived == 3;
  });
}

TEST_CASE("bytes that were found in no region are found in one that is made later") {
  Pair pair;
  Bytes bytes = pattern(1000);
  pair.send(pair.client, asio::buffer(bytes));
  const MemoryRegion region(pair.client.domain(), asio::buffer(bytes));
  pair.send(pair.client, asio::buffer(bytes));
  CHECK(pair.client.statistics().bytes_copied == 1000);
}

}  // namespace asio_rdma::test
