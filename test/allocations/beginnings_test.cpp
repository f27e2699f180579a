// Each allocation of an operation fails in turn, from before the operation begins.

#include <thread>

#include "allocations/failing_new.hpp"
#include "support/message_sockets.hpp"
#include "support/two_contexts.hpp"

namespace asio_rdma::test {
namespace {

/// One operation with one failing allocation. Its peer has a context of its own, where none fails.
class Trial {
 public:
  explicit Trial(std::size_t failing) : failing_(failing) {}

  /// Makes an object that lives until the operation is over.
  template <class Object, class... Arguments>
  Object& make(Arguments&&... arguments) {
    const auto object = std::make_shared<Object>(std::forward<Arguments>(arguments)...);
    objects_.push_back(object);
    return *object;
  }

  /// For the client of an accept. An accept that loses its client goes on waiting for the next.
  auto client_handler() {
    return [this](error_code, auto&&... results) {
      is_client_done_ = true;
      (objects_.push_back(std::make_shared<std::decay_t<decltype(results)>>(std::move(results))),
       ...);
    };
  }

  /// `begin` starts the operation with the handler that it is given.
  template <class Begin>
  void run(Begin begin) {
    failing_allocation = failing_;
    try {
      begin([this, alive = alive_](error_code error, auto&&...) {
        ++calls_;
        error_ = error;
      });
    } catch (const std::bad_alloc&) {
      has_thrown_ = true;
    }
    failing_ = std::exchange(failing_allocation, 0);
    finish();
  }

  /// Whether the operation made fewer allocations than it takes to reach the failing one.
  [[nodiscard]] bool was_spared() const { return failing_ != 0; }

  asio::io_context io;
  asio::io_context peer_io;

 private:
  void finish() {
    const auto limit = std::chrono::steady_clock::now() + 20s;
    while (calls_ == 0 && !has_thrown_ && (was_spared() || !is_client_done_)) {
      if (std::chrono::steady_clock::now() > limit) FAIL("the operation never ends");
      failing_allocation = failing_;
      try {
        io.restart();
        io.run_one_for(200us);
      } catch (const std::bad_alloc&) {
        // As in any Asio program, run() may throw this, and may be called again.
      }
      failing_ = std::exchange(failing_allocation, 0);
      peer_io.restart();
      peer_io.poll();
    }
    if (was_spared()) CHECK((calls_ == 1 && !error_));
    objects_.clear();
    io.restart();
    io.run_for(10s);
    CHECK_MESSAGE(io.stopped(), "run() does not return");
    CHECK(calls_ == (has_thrown_ ? 0 : 1));
    CHECK_MESSAGE(alive_.use_count() == 1, "the handler has leaked");
  }

  std::size_t failing_;
  std::vector<std::shared_ptr<void>> objects_;
  std::shared_ptr<int> alive_ = std::make_shared<int>();
  int calls_ = 0;
  error_code error_;
  bool has_thrown_ = false;
  bool is_client_done_ = false;
};

void fail_each_allocation(const std::string& name, const std::function<void(Trial&)>& operation) {
  INFO(name);
  bool was_spared = false;
  std::size_t number = 0;
  while (!was_spared) {
    // On RDMA a trial is slow, so only the beginning is tried in full.
    number += on_tcp() || wants_full_size() || number < 12 ? 1U : 7U;
    CAPTURE(number);
    const auto grows = [&] {
      const std::ptrdiff_t before = live_blocks;
      {
        Trial trial(number);
        operation(trial);
        was_spared = trial.was_spared();
      }
      return live_blocks > before;
    };
    // A cache grows once, and a leak each time.
    int growths = 0;
    while (growths < 8 && grows()) ++growths;
    CHECK_MESSAGE(growths < 8, "memory has leaked");
  }
  CHECK(number > 1);
}

constexpr auto ignore_outcome = [](error_code, auto&&...) {};

}  // namespace

TEST_CASE_TEMPLATE("a socket's connect and accept end once, whichever allocation fails", Socket,
                   Stream, MessageSocket) {
  const TwoContexts<Socket> keeps_the_device_open;
  const OptionsOf<Socket> options{.connect_timeout = 3s};
  const Endpoint any_port(rdma_address(), 0);
  for (const bool by_name : {false, true}) {
    fail_each_allocation(by_name ? "connect by name" : "connect", [&](Trial& trial) {
      auto& acceptor = trial.make<AcceptorOf<Socket>>(trial.peer_io, any_port, options);
      acceptor.async_accept(trial.make<Socket>(trial.peer_io), ignore_outcome);
      auto& socket = trial.make<Socket>(trial.io, options);
      const Endpoint server = acceptor.local_endpoint();
      const std::string host = server.address().to_string();
      const std::string port = std::to_string(server.port());
      trial.run([&](auto handler) {
        by_name ? socket.async_connect(host, port, std::move(handler))
                : socket.async_connect(server, std::move(handler));
      });
    });
  }
  fail_each_allocation("accept", [&](Trial& trial) {
    auto& acceptor = trial.make<AcceptorOf<Socket>>(trial.io, any_port, options);
    trial.make<Socket>(trial.peer_io, options)
        .async_connect(acceptor.local_endpoint(), trial.client_handler());
    trial.run([&](auto handler) { acceptor.async_accept(std::move(handler)); });
  });
}

TEST_CASE("a call ends once, whichever allocation fails") {
  const TwoContexts<MessageSocket> keeps_the_device_open;
  const Bytes body(20'000);
  fail_each_allocation("call", [&](Trial& trial) {
    MessageAcceptor acceptor(trial.peer_io, {rdma_address(), 0});
    MessageSocket calling(trial.io);
    std::jthread connect([&] { calling.connect(acceptor.local_endpoint()); });
    auto& server = trial.make<CallSocket>(acceptor.accept());
    connect.join();
    server.async_next_call([&](error_code, Call call) {
      if (call) call.async_reply(call.head(), asio::buffer(body), ignore_outcome);
    });
    auto& client = trial.make<CallSocket>(std::move(calling));
    trial.run([&](auto handler) { client.async_call(asio::buffer("head"), std::move(handler)); });
  });
}

TEST_CASE("each step of a Connection's set-up ends once, whichever allocation fails" * only_rdma) {
  const Pair keeps_the_device_open;
  const ConnectionOptions options{.send_depth = 1, .receive_depth = 1, .connect_timeout = 3s};
  const Endpoint any_port(rdma_address(), 0);
  for (const bool is_whole : {false, true}) {
    fail_each_allocation(is_whole ? "connect" : "resolve", [&](Trial& trial) {
      auto& acceptor = trial.make<Acceptor>(trial.peer_io, any_port, options);
      acceptor.async_accept(trial.make<Connection>(trial.peer_io), ignore_outcome);
      auto& connector = trial.make<Connector>(trial.io, options);
      const Endpoint server = acceptor.local_endpoint();
      trial.run([&](auto handler) {
        is_whole ? connector.async_connect(server, std::move(handler))
                 : connector.async_resolve(server, std::move(handler));
      });
    });
    fail_each_allocation(is_whole ? "accept" : "next_request", [&](Trial& trial) {
      auto& acceptor = trial.make<Acceptor>(trial.io, any_port, options);
      trial.make<Connector>(trial.peer_io, options)
          .async_connect(acceptor.local_endpoint(), trial.client_handler());
      trial.run([&](auto handler) {
        is_whole ? acceptor.async_accept(std::move(handler))
                 : acceptor.async_next_request(std::move(handler));
      });
    });
  }
}

TEST_CASE("async_register ends once, whichever allocation fails" * only_rdma) {
  const Pair pair;
  Bytes bytes(4096);
  fail_each_allocation("register", [&](Trial& trial) {
    trial.run([&, domain = pair.client.domain()](auto handler) {
      async_register(trial.io, domain, asio::buffer(bytes), std::move(handler));
    });
  });
}

TEST_CASE("a datagram socket's resolve ends once, whichever allocation fails" * only_rdma) {
  if (lacks_datagrams()) return;
  fail_each_allocation("resolve", [&](Trial& trial) {
    auto& socket =
        trial.make<DatagramSocket>(trial.io, DatagramSocket::endpoint_type(rdma_address(), 0),
                                   DatagramOptions{.resolve_timeout = 3s});
    const auto self = socket.local_endpoint();
    trial.run([&](auto handler) { socket.async_resolve(self, std::move(handler)); });
  });
}

}  // namespace asio_rdma::test
