// What a socket's handlers may rely on when several threads run its context.

#include <future>
#include <numeric>
#include <thread>

#include "support/message_sockets.hpp"
#include "support/streams.hpp"

#include ASIO_RDMA_ASIO(io_context_strand.hpp)

namespace asio_rdma::test {
namespace {

using Completion = std::function<void(error_code, std::size_t)>;

void run_with_threads(asio::io_context& io, std::size_t count) {
  io.restart();
  std::vector<std::jthread> threads(count);
  for (std::jthread& thread : threads) thread = std::jthread([&] { io.run(); });
}

template <class Ends>
void check_write_from_long_handler(Ends&& ends, std::size_t size) {
  constexpr bool is_bytes = std::same_as<Ends, Streams>;
  const Bytes answer = pattern(size);
  Bytes question(1);
  Bytes room(size);
  std::promise<error_code> written;
  std::promise<error_code> arrived;
  std::array results{written.get_future(), arrived.get_future()};
  const auto fulfil = [](std::promise<error_code>& promise) -> Completion {
    return [&promise](error_code error, std::size_t) { promise.set_value(error); };
  };
  const Completion long_handler = [&](error_code, std::size_t) {
    if constexpr (is_bytes) {
      asio::async_write(ends.server, asio::buffer(answer), fulfil(written));
    } else {
      ends.server.async_send(asio::buffer(answer), fulfil(written));
    }
    for (std::future<error_code>& result : results) CHECK(result.get() == success);
  };
  ends.server.async_receive(asio::buffer(question), long_handler);
  ends.client.async_send(asio::buffer("a", 1), Completion([](error_code, std::size_t) {}));
  if constexpr (is_bytes) {
    asio::async_read(ends.client, asio::buffer(room), fulfil(arrived));
  } else {
    ends.client.async_receive(asio::buffer(room), fulfil(arrived));
  }
  run_with_threads(ends.io, 4);
  CHECK((room == answer));
}

/// `bind` may put a handler on a strand.
template <class Ends, class Bind>
void check_order_of_handlers(Ends&& ends, std::size_t threads, Bind bind) {
  std::vector<int> begun(200);
  std::iota(begun.begin(), begun.end(), 0);
  Bytes room(begun.size());
  std::vector<int> sent;
  std::vector<int> received;
  asio::io_context::strand sending(ends.io);
  asio::io_context::strand receiving(ends.io);
  const auto note = [](std::vector<int>& order, int number) -> Completion {
    return
        [&order, number](error_code error, std::size_t) { order.push_back(error ? -1 : number); };
  };
  for (const int number : begun) {
    ends.client.async_send(asio::buffer("x", 1), bind(sending, note(sent, number)));
    ends.server.async_receive(asio::buffer(room.data() + number, 1),
                              bind(receiving, note(received, number)));
  }
  run_with_threads(ends.io, threads);
  CHECK((sent == begun));
  CHECK((received == begun));
}

template <class Bind>
void check_order_on_every_type(std::size_t threads, Bind bind) {
  check_order_of_handlers(Streams(), threads, bind);
  check_order_of_handlers(MessageSockets(), threads, bind);
  // iWARP needs a receive buffer for every message that may be on its way.
  if (!on_tcp()) {
    check_order_of_handlers(Pair({.receive_depth = 256, .receive_buffer_size = 8}), threads, bind);
  }
}

}  // namespace

TEST_CASE("a write that a long handler begins completes meanwhile, and reaches the peer") {
  for (const std::size_t size : {100U, 300'000U}) {
    CAPTURE(size);
    check_write_from_long_handler(Streams(), size);
    check_write_from_long_handler(MessageSockets(), size);
    if (on_tcp()) continue;
    check_write_from_long_handler(Pair({.receive_depth = 2, .receive_buffer_size = size}), size);
  }
}

TEST_CASE("handlers on a strand keep their order on four threads, also with strand.wrap") {
  check_order_on_every_type(4, [](asio::io_context::strand& strand, Completion handler) {
    return asio::bind_executor(strand, std::move(handler));
  });
#if ASIO_RDMA_ASIO_MACRO(VERSION) >= 102900
  note_skip("Boost lacks asio_handler_invoke since 1.84");
#else
  check_order_on_every_type(4, [](asio::io_context::strand& strand, Completion handler) {
    return strand.wrap(std::move(handler));
  });
#endif
}

TEST_CASE("handlers keep their order on a context with one thread") {
  check_order_on_every_type(1,
                            [](asio::io_context::strand&, Completion handler) { return handler; });
}

}  // namespace asio_rdma::test
