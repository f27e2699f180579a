#pragma once

#include <algorithm>
#include <asio_rdma/detail/executor.hpp>
#include <asio_rdma/detail/internals.hpp>
#include <chrono>

namespace asio_rdma {

/// How a context waits for completions. In every mode its other handlers keep running, and `run()`
/// returns once nothing is pending.
class Polling {
 public:
  using duration = std::chrono::steady_clock::duration;

  /// The same as `events()`.
  constexpr Polling() noexcept = default;

  /// Sleeps until the adapter raises an event. The default: it uses no processor time while idle.
  [[nodiscard]] static constexpr Polling events() noexcept { return {}; }

  /// Polls until nothing has completed for `spin`, and then sleeps until the next event.
  [[nodiscard]] static constexpr Polling adaptive(
      duration spin = std::chrono::microseconds(100)) noexcept {
    return Polling(std::max(spin, duration::zero()));
  }

  /// Polls for as long as an operation is pending. That takes a whole processor, and keeps
  /// `io_context::poll()` from returning.
  [[nodiscard]] static constexpr Polling busy() noexcept { return Polling(duration::max()); }

  friend constexpr bool operator==(const Polling&, const Polling&) = default;

 private:
  friend detail::Internals;
  constexpr explicit Polling(duration spin) noexcept : spin_(spin) {}

  /// Zero for `events()`, and the largest duration for `busy()`.
  duration spin_{};
};

namespace detail {
void set_polling(const IoExecutor& io, Polling polling);
}

/// Sets the mode for all this library's objects on a context. It may be changed at any time, from
/// any thread.
template <detail::ExecutorOrContext Context>
void set_polling(Context&& context, Polling polling) {
  detail::set_polling(detail::IoExecutor(detail::executor_of(context)), polling);
}

}  // namespace asio_rdma
