// It replaces operator new, so it is a program of its own.

#include <cstdlib>
#include <future>
#include <new>
#include <random>

#include "allocations/failing_new.hpp"
#include "support/call_sockets.hpp"
#include "support/streams.hpp"
#include "verbs/blocking_pool.hpp"
#include "verbs/failure.hpp"

namespace {
std::size_t allocations = 0;
}  // namespace

// Asio asks for aligned blocks from the C library.
extern "C" void* aligned_alloc(std::size_t alignment, std::size_t size) {
  ++allocations;
  void* memory = nullptr;
  return posix_memalign(&memory, std::max(alignment, sizeof(void*)), size) == 0 ? memory : nullptr;
}

void* operator new(std::size_t size) {
  using asio_rdma::test::failing_allocation;
  if (failing_allocation != 0 && --failing_allocation == 0) throw std::bad_alloc();
  void* const memory = aligned_alloc(alignof(std::max_align_t), size);
  if (memory == nullptr) throw std::bad_alloc();
  ++asio_rdma::test::live_blocks;
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  if (memory != nullptr) --asio_rdma::test::live_blocks;
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept {
  operator delete(memory);
}

namespace asio_rdma::test {
namespace {

/// Counts the allocations of the second half of a run.
class Tally {
 public:
  /// Whether to begin another operation.
  bool next(error_code error) {
    failed_ = failed_ || error;
    if (++done_ == half) before_ = allocations;
    if (done_ == 2 * half) after_ = allocations;
    return !failed_ && done_ < 2 * half;
  }

  [[nodiscard]] bool is_over() const { return failed_ || done_ >= 2 * half; }

  void check_none() const {
    REQUIRE((!failed_ && done_ >= 2 * half));
    CHECK(before_ != 0);
    CHECK(after_ - before_ == 0);
  }

 private:
  static constexpr std::size_t half = 400;
  std::size_t done_ = 0;
  std::size_t before_ = 0;
  std::size_t after_ = 0;
  bool failed_ = false;
};

template <class Start>
void repeat(Tally& tally, Start start) {
  start([&tally, start](error_code error, auto&&...) {
    if (tally.next(error)) repeat(tally, start);
  });
}

constexpr auto ignore = [](error_code, std::size_t) {};

void run(asio::io_context& io, Polling polling) {
  set_polling(io, polling);
  io.restart();
  io.run();
}

}  // namespace

TEST_CASE("writes and reads at depth 32 allocate nothing" * only_rdma) {
  for (const Polling polling : {Polling::events(), Polling::busy()}) {
    Pair pair;
    const MemoryRegion memory = region_with(pair.client.domain(), Bytes(256));
    Tally tally;
    for (int lane = 0; lane < 16; ++lane) {
      repeat(tally,
             [&](auto then) { pair.client.async_write(memory.buffer(), memory.remote(), then); });
      repeat(tally,
             [&](auto then) { pair.client.async_read(memory.buffer(), memory.remote(), then); });
    }
    run(pair.io, polling);
    tally.check_none();
  }
}

TEST_CASE("messages from ordinary memory allocate nothing" * only_rdma) {
  for (const Polling polling : {Polling::events(), Polling::adaptive()}) {
    Pair pair;
    const Bytes bytes(256);
    Tally tally;
    repeat(tally, [&](auto then) {
      pair.client.async_send(asio::buffer(bytes), ignore);
      pair.server.async_receive_message(then);
    });
    run(pair.io, polling);
    tally.check_none();
  }
}

TEST_CASE("a message socket allocates nothing for messages below its grant_threshold" * only_rdma) {
  // One frame that is lent, one that is copied, several frames, and an offer that is pulled.
  for (const std::size_t size : {0U, 64U, 300U, 2000U}) {
    CAPTURE(size);
    MessageSockets sockets({.window = 8, .frame_size = 256});
    Bytes bytes(size);
    Bytes room(size);
    Tally tally;
    repeat(tally, [&](auto then) {
      sockets.client.async_send(asio::buffer(bytes), ignore);
      if (size == 0) return sockets.server.async_receive_message(then);
      sockets.server.async_receive(asio::buffer(room), then);
    });
    run(sockets.io, Polling::events());
    tally.check_none();
  }
}

TEST_CASE("small calls allocate nothing, alone or at depth 32") {
  struct Echo {
    void operator()(error_code error, Call call) const {
      if (error) return;
      call.async_reply(call.head(), [](error_code) {});
      socket.async_next_call(*this);
    }
    CallSocket& socket;
  };
  for (const int depth : {1, 32}) {
    CAPTURE(depth);
    // Too small to grow, which would allocate once, as would a timer that is set anew.
    CallSockets ends({},
                     {.window = 8, .frame_size = 256, .connect_timeout = 1h, .send_timeout = 1h});
    ends.run_dry();  // Ends the hellos' timer.
    const Bytes head(64);
    Echo echo{ends.server};
    ends.server.async_next_call(echo);
    Tally tally;
    for (int lane = 0; lane < depth; ++lane) {
      repeat(tally, [&](auto then) { ends.client.async_call(asio::buffer(head), then); });
    }
    ends.run_until([&] { return tally.is_over(); });
    tally.check_none();
  }
}

TEST_CASE("a stream's writes and reads allocate nothing") {
  Streams streams;
  Bytes bytes(64);
  // Growing allocates, once.
  const std::size_t idle = streams.server.statistics().pinned_bytes;
  while (!on_tcp() && streams.server.statistics().pinned_bytes == idle) {
    streams.client.write_some(asio::buffer(bytes));
    streams.read_up_to(streams.server, bytes.size());
  }
  Tally tally;
  repeat(tally, [&](auto then) {
    streams.client.async_write_some(asio::buffer(bytes), ignore);
    streams.server.async_read_some(asio::buffer(bytes), then);
  });
  run(streams.io, Polling::events());
  tally.check_none();
}

TEST_CASE("the pool runs a task or refuses it whole, whichever allocation fails") {
  verbs::BlockingPool& pool = verbs::BlockingPool::instance();
  static_cast<void>(verbs::out_of_memory());  // Made now, as an engine does.
  std::size_t refusals = 0;
  // Which allocations a call makes depends on the calls before it.
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    const auto ran = std::make_shared<std::promise<void>>();
    verbs::BlockingPool::Task task = [ran] { ran->set_value(); };
    failing_allocation = 1 + random() % 4;
    const auto refusal = verbs::failure_of([&] { pool.submit("peer", std::move(task)); });
    failing_allocation = 0;
    if (refusal) {
      ++refusals;
      REQUIRE(ran.use_count() == 1);
    } else {
      ran->get_future().wait();
    }
  }
  CHECK(refusals > 100);
  CHECK(refusals < 900);
}

TEST_CASE("a handshake ends, whichever of its allocations fails" * only_rdma) {
  const Pair keeps_the_device_open;
  const ConnectionOptions options{.send_depth = 1, .receive_depth = 1, .connect_timeout = 300ms};
  std::size_t failures = 0;
  for (std::size_t number = 1, unused = 0; unused == 0; ++number) {
    CAPTURE(number);
    asio::io_context io;
    Acceptor acceptor(io, {rdma_address(), 0}, options);
    Connector connector(io, options);
    std::optional<error_code> connected;
    acceptor.async_accept([](error_code, Connection) {});
    connector.async_connect(acceptor.local_endpoint(), [&](error_code error, Connection) {
      connected = error;
      unused = std::exchange(failing_allocation, 0);
    });
    failing_allocation = number;
    while (!connected) {
      try {
        if (io.run_one() == 0) break;
      } catch (const std::bad_alloc&) {
        // As in any Asio program, run() may throw this, and may be called again.
      }
    }
    failing_allocation = 0;
    REQUIRE(connected);
    if (*connected) ++failures;
  }
  CHECK(failures > 10);
}

}  // namespace asio_rdma::test
