// Soft-iWARP replies to a request before it watches the socket. Here the server loses its processor
// in between, while the client sends and leaves.

#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "faults/server.hpp"
#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

/// Keeps this thread, and those that it starts meanwhile, on one processor.
class OnProcessor {
 public:
  explicit OnProcessor(std::size_t number) {
    REQUIRE(sched_getaffinity(0, sizeof earlier_, &earlier_) == 0);
    cpu_set_t one{};
    CPU_SET(number, &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
  }
  OnProcessor(const OnProcessor&) = delete;
  OnProcessor& operator=(const OnProcessor&) = delete;
  ~OnProcessor() { sched_setaffinity(0, sizeof earlier_, &earlier_); }

 private:
  cpu_set_t earlier_{};
};

/// A real-time thread that takes its processor when the guest's next iWARP reply passes, and again
/// at the first packet afterwards, which acknowledges whatever the client has sent.
class Interloper {
 public:
  Interloper() {
    REQUIRE(packets_ >= 0);
    const timeval patience{.tv_sec = 0, .tv_usec = 100'000};
    setsockopt(packets_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    thread_ = std::jthread([this](const std::stop_token& stop) { interlope(stop); });
    const sched_param priority{.sched_priority = 1};
    REQUIRE(pthread_setschedparam(thread_.native_handle(), SCHED_FIFO, &priority) == 0);
  }
  Interloper(const Interloper&) = delete;
  Interloper& operator=(const Interloper&) = delete;
  ~Interloper() {
    thread_ = {};
    close(packets_);
  }

  [[nodiscard]] bool has_seen_reply() const { return has_seen_reply_; }

 private:
  [[nodiscard]] std::string next_packet(int flags = 0) const {
    std::array<char, 256> bytes{};
    const ssize_t size = recv(packets_, bytes.data(), bytes.size(), flags);
    return {bytes.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
  }

  static void occupy_processor() {
    const Clock::time_point end = Clock::now() + 150ms;
    while (Clock::now() < end) continue;
  }

  void interlope(const std::stop_token& stop) {
    while (next_packet().find("MPA ID Rep") == std::string::npos) {
      if (stop.stop_requested()) return;
    }
    has_seen_reply_ = true;
    occupy_processor();
    while (!next_packet(MSG_DONTWAIT).empty()) continue;
    if (!next_packet().empty()) occupy_processor();
  }

  int packets_ = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_TCP);
  std::atomic<bool> has_seen_reply_{false};
  std::jthread thread_;
};

/// `visit` begins a connect, a send of `text` and an orderly end, whose outcome it reports.
template <class Listener, class Peer>
void check_first_message_survives(
    const std::function<void(Bed&, const Endpoint&, asio::const_buffer, Outcome<>)>& visit) {
  if (lacks_own_network() || device_lacks("the race", rdma_device().driver() == "siw")) return;
  if (device_lacks("a second processor", std::thread::hardware_concurrency() > 1)) return;
  const std::string mode = "/sys/kernel/debug/sched/preempt";
  shell("test -e " + mode + " || mount -t debugfs none /sys/kernel/debug");
  const std::string usual = shell("sed 's/.*(//; s/).*//' " + mode + " | tr -d '\\n'");
  const Change preemptive("echo full >" + mode, "echo " + usual + " >" + mode);

  for (int round = 0; round < 3; ++round) {
    CAPTURE(round);
    // The pool's threads are started anew, on the server's processor.
    settled_resources();
    const OnProcessor servers(0);
    Bed serving;
    Bed visiting;
    Listener acceptor(serving.io, {rdma_address(), 0});
    const Interloper interloper;

    bool has_asked = false;
    set_trace(visiting.io,
              [&](const TraceEvent& event) { has_asked |= event.name == "rdma_connect"; });
    const Outcome<> left;
    visit(visiting, acceptor.local_endpoint(), asio::buffer("hello", 5), left);
    visiting.run_until([&] { return has_asked; });
    set_trace(visiting.io, nullptr);

    const Outcome<Peer> accepted;
    acceptor.async_accept(accepted);
    {
      const std::jthread server([&] { serving.await(accepted); });
      const OnProcessor clients(1);
      CHECK(visiting.await(left).error() == success);
    }
    CHECK(interloper.has_seen_reply());
    Peer peer = serving.value_of(accepted);
    std::array<char, 16> bytes{};
    const Sized received;
    peer.async_receive(asio::buffer(bytes), received);
    CHECK(text_of(asio::buffer(bytes, serving.value_of(received))) == "hello");
  }
}

template <class Socket>
void visit_with_socket(Bed& bed, const Endpoint& server, asio::const_buffer text, Outcome<> left) {
  const auto socket = std::make_shared<Socket>(bed.io);
  socket->async_connect(server, [=](error_code error) {
    if (error) return left(error);
    socket->async_send(text, [=](error_code sent, std::size_t) {
      if (sent) return left(sent);
      socket->async_close([socket, left](error_code closed) { left(closed); });
    });
  });
}

void visit_with_connection(Bed& bed, const Endpoint& server, asio::const_buffer text,
                           Outcome<> left) {
  const auto connector = std::make_shared<Connector>(bed.io);
  connector->async_connect(server, [connector, text, left](error_code error, Connection made) {
    if (error) return left(error);
    const auto connection = std::make_shared<Connection>(std::move(made));
    connection->async_send(text, Sized());
    connection->async_disconnect([connection, left](error_code ended) { left(ended); });
  });
}

}  // namespace

TEST_CASE("a Connection's message survives a server that is still in rdma_accept") {
  check_first_message_survives<Acceptor, Connection>(visit_with_connection);
}

TEST_CASE("a Stream's bytes survive a server that is still in rdma_accept") {
  check_first_message_survives<StreamAcceptor, Stream>(visit_with_socket<Stream>);
}

TEST_CASE("a MessageSocket's message survives a server that is still in rdma_accept") {
  check_first_message_survives<MessageAcceptor, MessageSocket>(visit_with_socket<MessageSocket>);
}

}  // namespace asio_rdma::test
