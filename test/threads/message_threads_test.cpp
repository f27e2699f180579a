#include <atomic>
#include <list>
#include <thread>

#include "support/bed.hpp"

#include ASIO_RDMA_ASIO(co_spawn.hpp)
#include ASIO_RDMA_ASIO(detached.hpp)

namespace asio_rdma::test {
namespace {

asio::awaitable<void> echo_messages(MessageSocket socket, asio::io_context& io) {
  for (;;) {
    Message message = co_await socket.async_receive_message();
    co_await socket.async_send(message.data());
    // Any thread may give a message back.
    asio::post(io, [message = std::move(message)] {});
  }
}

asio::awaitable<void> exchange_messages(MessageSocket socket, Endpoint server,
                                        std::atomic<int>& correct) {
  co_await socket.async_connect(server);
  for (std::size_t round = 1; round <= 30; ++round) {
    const Bytes bytes = pattern(round == 15 ? 600'000 : round * 400, round);
    Bytes back(bytes.size());
    socket.expires_after(1min);
    co_await socket.async_send(asio::buffer(bytes));
    co_await socket.async_receive(asio::buffer(back));
    if (back == bytes) ++correct;
  }
  co_await socket.async_close();
}

}  // namespace

TEST_CASE("message sockets on a context with four threads need strands only for their callers") {
  asio::io_context io;
  MessageAcceptor acceptor(io, {rdma_address(), 0});
  std::atomic<int> correct{0};
  for (int count = 0; count < 4; ++count) {
    acceptor.async_accept([&](error_code, MessageSocket socket) {
      co_spawn(asio::make_strand(io), echo_messages(std::move(socket), io), asio::detached);
    });
    co_spawn(asio::make_strand(io),
             exchange_messages(MessageSocket(io), acceptor.local_endpoint(), correct),
             asio::detached);
  }
  std::list<std::jthread> threads;
  for (int count = 0; count < 4; ++count) threads.emplace_back([&] { io.run(); });
  threads.clear();
  CHECK(correct == 4 * 30);
}

}  // namespace asio_rdma::test
