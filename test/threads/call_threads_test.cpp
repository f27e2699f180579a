#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "support/call_sockets.hpp"

#include ASIO_RDMA_ASIO(use_future.hpp)

namespace asio_rdma::test {
namespace {

/// Gives each call to whichever thread is free, with no strand.
void serve_on_any_thread(CallSocket& socket) {
  socket.async_next_call([&socket](error_code error, Call arrived) {
    if (error) return;
    asio::post(socket.get_executor(), [call = std::make_shared<Call>(std::move(arrived))] {
      const auto body = std::make_shared<Bytes>(call->body_size());
      call->async_receive_body(asio::buffer(*body), [call, body](error_code, std::size_t) {
        call->async_reply(call->head(), asio::buffer(*body), [body](error_code) {});
      });
    });
    serve_on_any_thread(socket);
  });
}

}  // namespace

TEST_CASE("any thread may answer a call, beside the socket and the other calls") {
  CallSockets ends({.max_calls = 8, .timeout = 100s});
  serve_on_any_thread(ends.server);
  constexpr std::size_t count = 100;
  std::atomic<std::size_t> right = 0;
  std::atomic<std::size_t> done = 0;
  const auto strand = asio::make_strand(ends.io);
  for (std::size_t number = 0; number < count; ++number) {
    const asio::const_buffer body = ends.keep(pattern(number % 25 == 0 ? 200'000 : number, number));
    ends.client.async_call(
        ends.head_of(number), {.body = body},
        asio::bind_executor(strand, [&, body](error_code, const Reply& reply) {
          if (strand.running_in_this_thread() && text_of(reply.body()) == text_of(body)) ++right;
          if (++done == count) ends.client.close();
        }));
  }
  ends.io.restart();
  std::list<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) threads.emplace_back([&] { ends.io.run(); });
  threads.clear();
  CHECK(right == count);
}

TEST_CASE("a callee's handler may wait for a call of its own while another thread is free") {
  CallSockets ends({.timeout = 100s});
  serve_on_any_thread(ends.client);
  ends.server.async_next_call([&](error_code, Call call) {
    const Reply inner = ends.server.async_call(call.head(), asio::use_future_t<>()).get();
    call.async_reply(inner.head(), asio::use_future_t<>()).get();
    ends.server.close();
  });
  std::future<Reply> outer = ends.client.async_call(ends.head_of(7), asio::use_future_t<>());
  ends.io.restart();
  const std::array threads{std::jthread([&] { ends.io.run(); }),
                           std::jthread([&] { ends.io.run(); })};
  CHECK(text_of(outer.get().head()) == "7");
}

}  // namespace asio_rdma::test
