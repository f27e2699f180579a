// Many clients at once, slow ones and stalled ones.

#include <algorithm>
#include <iostream>
#include <list>
#include <set>

#include "faults/server.hpp"
#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

/// Only the full size is held to the promised time. It needs a machine that has nothing else to do.
bool is_full_size() { return repetitions(1) == 1; }

void report_time(const std::string& what, Clock::duration time) {
  std::cout << what << ": " << time / 1ms << " ms\n";
}

/// Clients that have sent their requests, and then stand still until their context is run again.
struct Stalled : Bed {
  template <class Connect>
  Stalled(int count, Connect connect) {
    int requests = 0;
    set_trace(io, [&](const TraceEvent& event) { requests += event.name == "rdma_connect"; });
    for (int index = 0; index < count; ++index) connect(io);
    run_until([&] { return requests == count; });
    set_trace(io, nullptr);
  }
};

/// The README's accept loop, which keeps what it gets. It also counts the server's handshakes.
template <class AnyAcceptor, class Accepted>
class AcceptLoop {
 public:
  template <class Options>
  AcceptLoop(Bed& bed, const asio::ip::address& address, const Options& options)
      : bed_(bed), acceptor_(bed.io, {address, 0}, options) {
    set_trace(bed.io, [this](const TraceEvent& event) {
      if (event.name == "rdma_accept") unanswered_.insert(event.id);
      if (event.name.ends_with("ESTABLISHED") || event.name == "rdma_destroy_id") {
        unanswered_.erase(event.id);
      }
      most_at_once_ = std::max(most_at_once_, unanswered_.size());
      requests_ += event.name.ends_with("REQUEST");
    });
    accept();
  }
  AcceptLoop(const AcceptLoop&) = delete;
  AcceptLoop& operator=(const AcceptLoop&) = delete;
  ~AcceptLoop() { set_trace(bed_.io, nullptr); }

  [[nodiscard]] Endpoint endpoint() const { return acceptor_.local_endpoint(); }
  [[nodiscard]] std::size_t most_at_once() const { return most_at_once_; }
  [[nodiscard]] int requests() const { return requests_; }
  [[nodiscard]] std::size_t accepted() const { return accepted_.size(); }

 private:
  void accept() {
    acceptor_.async_accept([this](error_code error, Accepted peer) {
      if (error == asio::error::operation_aborted) return;
      CHECK_MESSAGE(error == success, peer.diagnostic());
      accepted_.push_back(std::move(peer));
      accept();
    });
  }

  Bed& bed_;
  AnyAcceptor acceptor_;
  std::list<Accepted> accepted_;
  std::set<std::uint64_t> unanswered_;
  std::size_t most_at_once_ = 0;
  int requests_ = 0;
};

/// How long `healthy` streams take to connect, all at once, behind `count` stalled ones.
Clock::duration time_beside_stalled(int count, std::size_t healthy, const BacklogOptions& backlog) {
  Bed bed;
  const AcceptLoop<StreamAcceptor, Stream> loop(
      bed, rdma_address(), StreamOptions{.connect_timeout = 0s, .backlog = backlog});
  std::list<Stream> streams;
  const Stalled stalled(count, [&](asio::io_context& io) {
    streams.emplace_back(io).async_connect(loop.endpoint(), Outcome<>());
  });
  bed.run_until([&] { return loop.requests() == count; });

  const Clock::time_point start = Clock::now();
  std::list<Outcome<>> connects(healthy);
  for (const Outcome<>& connected : connects) {
    streams.emplace_back(bed.io).async_connect(loop.endpoint(), connected);
  }
  for (const Outcome<>& connected : connects) CHECK(bed.await(connected).error() == success);
  const Clock::duration time = Clock::now() - start;
  CHECK(loop.most_at_once() <= backlog.max_handshakes);
  streams.clear();
  return time;
}

}  // namespace

TEST_CASE("accepts that are dealt out to contexts in turn serve every client, a late one too") {
  Bed front;
  std::array<Bed, 4> workers;
  Acceptor acceptor(front.io, {rdma_address(), 0});
  std::list<Connector> connectors;
  std::list<Outcome<Connection>> clients;
  const auto connect = [&](asio::io_context& io) {
    connectors.emplace_back(io).async_connect(acceptor.local_endpoint(), clients.emplace_back());
  };
  Stalled late(1, connect);
  for (int count = 0; count < 5; ++count) connect(front.io);

  std::vector<Connection> served;
  for (std::size_t turn = 0; turn < clients.size(); ++turn) {
    if (turn + 1 == clients.size() && !on_iwarp()) late.await(clients.front());
    const Outcome<Connection> accepted;
    acceptor.async_accept(workers[turn % workers.size()].io, accepted);
    served.push_back(front.value_of(accepted));
  }
  for (const Outcome<Connection>& client : clients) {
    Bed& home = &client == &clients.front() ? late : front;
    REQUIRE(home.await(client).error() == success);
    CHECK(home.send(client.result(), asio::buffer("ping", 4)).error() == success);
  }
  // Only the context that the accept named runs.
  for (std::size_t turn = 0; turn < served.size(); ++turn) {
    Bed& worker = workers[turn % workers.size()];
    CHECK(text_of(worker.value_of(worker.receive(served[turn])).data()) == "ping");
  }
  clients.clear();
  connectors.clear();
}

TEST_CASE("with one accept pending, the handshakes of clients on a slow link overlap") {
  constexpr ConnectionOptions small{.send_depth = 1, .receive_depth = 1};
  Link link;
  Bed bed;
  const Pair held(small, small, Link::path());  // Keeps the opening of the devices out of the time.
  const AcceptLoop<Acceptor, Connection> loop(bed, Link::path().server, small);
  link.impair(is_full_size() ? "delay 40ms" : "delay 80ms");
  Connector connector(bed.io, small);
  connector.set_source_address(Link::path().client);

  const auto count = static_cast<std::size_t>(repetitions(400));
  std::list<Connection> clients;
  Clock::duration slowest{};
  Clock::time_point due = Clock::now();
  for (std::size_t index = 0; index < count; ++index, due += 25ms) {
    bed.run_for(due - Clock::now());
    connector.async_connect(loop.endpoint(), [&, due](error_code error, Connection client) {
      CHECK_MESSAGE(error == success, client.diagnostic());
      slowest = std::max(slowest, Clock::now() - due);
      clients.push_back(std::move(client));
    });
  }
  bed.run_until([&] { return clients.size() == count && loop.accepted() == count; });
  link.repair();
  report_time("the slowest of " + std::to_string(count) + " connects", slowest);
  // An iWARP server's handshake ends with its reply.
  if (!on_iwarp()) CHECK(loop.most_at_once() > 1);
  if (is_full_size()) CHECK(slowest < 1s);
}

TEST_CASE("a healthy client is quick beside many that stall") {
  const Clock::duration time = time_beside_stalled(repetitions(200), 1, {});
  report_time("a connect beside " + std::to_string(repetitions(200)) + " stalled ones", time);
  CHECK(time < (is_full_size() ? 1s : 2s + slack));
}

TEST_CASE("stalled clients that fill the backlog make room, and its bound holds") {
  const Clock::duration time = time_beside_stalled(repetitions(200), 3, {.max_handshakes = 4});
  report_time("three connects behind a full backlog", time);
  if (is_full_size()) CHECK(time < 1s);
}

}  // namespace asio_rdma::test
