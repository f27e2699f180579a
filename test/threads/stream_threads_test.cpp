#include <atomic>
#include <list>
#include <thread>

#include "support/streams.hpp"

#include ASIO_RDMA_ASIO(co_spawn.hpp)
#include ASIO_RDMA_ASIO(detached.hpp)
#include ASIO_RDMA_ASIO(use_awaitable.hpp)

namespace asio_rdma::test {
namespace {

asio::awaitable<void> echo_bytes(Stream stream) {
  for (Bytes buffer(10'000);;) {
    const std::size_t size = co_await stream.async_read_some(asio::buffer(buffer));
    co_await asio::async_write(stream, asio::buffer(buffer, size), asio::use_awaitable);
  }
}

asio::awaitable<void> exchange_bytes(Stream stream, Endpoint server, std::atomic<int>& correct) {
  co_await stream.async_connect(server);
  for (std::size_t round = 1; round <= 30; ++round) {
    const Bytes bytes = pattern(round * 700, round);
    Bytes back(bytes.size());
    stream.expires_after(1min);
    co_await asio::async_write(stream, asio::buffer(bytes), asio::use_awaitable);
    co_await asio::async_read(stream, asio::buffer(back), asio::use_awaitable);
    if (back == bytes) ++correct;
  }
  co_await stream.async_close();
}

}  // namespace

TEST_CASE("streams on a context with four threads need strands only for their callers") {
  asio::io_context io;
  StreamAcceptor acceptor(io, {rdma_address(), 0});
  std::atomic<int> correct{0};
  for (int count = 0; count < 4; ++count) {
    acceptor.async_accept([&](error_code, Stream stream) {
      co_spawn(asio::make_strand(io), echo_bytes(std::move(stream)), asio::detached);
    });
    co_spawn(asio::make_strand(io), exchange_bytes(Stream(io), acceptor.local_endpoint(), correct),
             asio::detached);
  }
  std::list<std::jthread> threads;
  for (int count = 0; count < 4; ++count) threads.emplace_back([&] { io.run(); });
  threads.clear();
  CHECK(correct == 4 * 30);
}

}  // namespace asio_rdma::test
