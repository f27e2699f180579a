#pragma once

#include <atomic>
#include <mutex>

namespace asio_rdma::detail {

/// Every operation takes one. Uncontended, `std::mutex` costs 65 instructions, and this under 10.
class Mutex {
 public:
  [[nodiscard]] bool try_lock() noexcept {
    int expected = free;
    return state_.compare_exchange_strong(expected, held, std::memory_order_acquire,
                                          std::memory_order_relaxed);
  }

  void lock() noexcept {
    if (!try_lock()) [[unlikely]]
      wait_and_lock();
  }

  void unlock() noexcept {
    if (state_.exchange(free) == awaited) [[unlikely]]
      wake();
  }

 private:
  static constexpr int free = 0;
  static constexpr int held = 1;
  static constexpr int awaited = 2;

  [[gnu::noinline]] void wait_and_lock() noexcept {
    while (state_.exchange(awaited) != free) state_.wait(awaited);
  }
  [[gnu::noinline]] void wake() noexcept { state_.notify_one(); }

  std::atomic<int> state_{free};
};

using Lock = std::unique_lock<Mutex>;

}  // namespace asio_rdma::detail
