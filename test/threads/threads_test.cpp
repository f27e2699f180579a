#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "support/bed.hpp"

#include ASIO_RDMA_ASIO(co_spawn.hpp)
#include ASIO_RDMA_ASIO(detached.hpp)

namespace asio_rdma::test {
TEST_SUITE_BEGIN("rdma");

namespace {

constexpr std::size_t clients = 8;
constexpr std::size_t rounds = 100;

asio::awaitable<void> echo(Connection connection) {
  for (;;) {
    const Message message = co_await connection.async_receive_message();
    co_await connection.async_send(message.data());
  }
}

asio::awaitable<void> serve(Acceptor& acceptor, std::function<asio::any_io_executor()> next) {
  for (std::size_t count = 0; count < clients; ++count) {
    const asio::any_io_executor executor = next();
    asio::co_spawn(executor, echo(co_await acceptor.async_accept(executor)), asio::detached);
  }
}

/// Echoes, and registers and reads memory in the domain that all the others use too.
asio::awaitable<void> exercise(Endpoint server, std::atomic<std::size_t>& correct) {
  Connector connector(co_await asio::this_coro::executor);
  Connection connection = co_await connector.async_connect(server);
  for (std::size_t round = 0; round < rounds; ++round) {
    const Bytes bytes = pattern(round * 20, round);
    const MemoryRegion source = region_with(connection.domain(), bytes);
    Bytes fetched(bytes.size());
    co_await connection.async_send(source.buffer());
    const Message reply = co_await connection.async_receive_message();
    co_await connection.async_read(asio::buffer(fetched), source.remote());
    if (bytes_of(reply.data()) == bytes && fetched == bytes) ++correct;
  }
  co_await connection.async_disconnect();
}

/// Starts a server on `home` and its clients, each end on an executor from `next`.
struct Workload {
  Workload(const asio::any_io_executor& home, const std::function<asio::any_io_executor()>& next)
      : acceptor(home, {rdma_address(), 0}) {
    for (std::size_t count = 0; count < clients; ++count) {
      asio::co_spawn(next(), exercise(acceptor.local_endpoint(), correct), asio::detached);
    }
    asio::co_spawn(home, serve(acceptor, next), asio::detached);
  }

  Acceptor acceptor;
  std::atomic<std::size_t> correct{0};
};

void run_on_threads(asio::io_context& io, int count) {
  io.restart();
  std::list<std::jthread> threads;
  for (int index = 0; index < count; ++index) threads.emplace_back([&] { io.run(); });
}

}  // namespace

TEST_CASE("four threads run one context, with a strand for each connection") {
  asio::io_context io;
  const Workload workload(asio::make_strand(io), [&] { return asio::make_strand(io); });
  run_on_threads(io, 4);
  CHECK(workload.correct == clients * rounds);
}

TEST_CASE("four threads run one context, with no strand but each coroutine's own order") {
  asio::io_context io;
  const Workload workload(io.get_executor(), [&] { return io.get_executor(); });
  run_on_threads(io, 4);
  CHECK(workload.correct == clients * rounds);
}

TEST_CASE("a thread_pool serves as the context") {
  asio::thread_pool pool(3);
  const Workload workload(pool.get_executor(), [&] { return asio::make_strand(pool); });
  pool.join();
  CHECK(workload.correct == clients * rounds);
}

TEST_CASE("a context a thread, with connections accepted from one onto the others") {
  std::array<asio::io_context, 3> contexts;
  std::atomic<std::size_t> turn{0};
  const Workload workload(contexts[0].get_executor(),
                          [&] { return contexts[++turn % contexts.size()].get_executor(); });
  {
    std::list<std::jthread> threads;
    std::list<asio::executor_work_guard<asio::io_context::executor_type>> guards;
    for (asio::io_context& io : contexts) {
      guards.emplace_back(io.get_executor());
      threads.emplace_back([&] { io.run(); });
    }
    wait_for([&] { return workload.correct == clients * rounds; });
  }
  CHECK(workload.correct == clients * rounds);
}

TEST_CASE("a handler that blocks holds up no other connection's, given a second thread") {
  Pair pair;
  std::promise<error_code> answered;
  pair.client.async_receive_message([&](error_code error, Message) { answered.set_value(error); });
  pair.server.async_receive_message([&](error_code, Message) {
    pair.server.async_send(asio::const_buffer(), asio::detached);
    CHECK(answered.get_future().get() == success);
  });
  pair.client.async_send(asio::const_buffer(), asio::detached);
  run_on_threads(pair.io, 2);
}

TEST_CASE("cancelling from a strand races safely with completions on other threads") {
  constexpr std::size_t count = 50;
  Pair pair;
  const auto strand = asio::make_strand(pair.io);
  asio::cancellation_signal signal;
  std::size_t received = 0;
  std::function<void()> receive = [&] {
    pair.server.async_receive_message(asio::bind_cancellation_slot(
        signal.slot(), asio::bind_executor(strand, [&](error_code error, Message) {
          if (!error) ++received;
          if (received < count && (!error || error == asio::error::operation_aborted)) receive();
        })));
    asio::post(strand, [&] { signal.emit(asio::cancellation_type::total); });
  };
  std::function<void(std::size_t)> send = [&](std::size_t left) {
    pair.client.async_send(asio::const_buffer(), [&, left](error_code, std::size_t) {
      if (left > 1) send(left - 1);
    });
  };
  asio::post(strand, receive);
  send(count);
  run_on_threads(pair.io, 4);
  CHECK(received == count);
}

TEST_SUITE_END();
}  // namespace asio_rdma::test
