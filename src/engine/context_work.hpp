#pragma once

#include <asio_rdma/detail/asio.hpp>

#include ASIO_RDMA_ASIO(thread_pool.hpp)

namespace asio_rdma::detail {

/// A context's count of outstanding work, which decides when `run()` returns.
///
/// A kernel serves a TCP socket at all times. To come close, the engine keeps waiting in Asio even
/// with no operation pending, and takes those waits off the count again. Only pending operations
/// hold the context. That takes its concrete type, which an executor of the program's own hides.
class ContextWork {
 public:
  /// Finds the context behind `executor`, or behind a strand on it.
  void identify(const asio::any_io_executor& executor) noexcept;
  [[nodiscard]] bool is_known() const noexcept { return context_ != nullptr || pool_ != nullptr; }

  /// A count that reached zero would stop the context. So this and `discount_wait` are only for a
  /// handler, or for when the context is held.
  void hold(bool is_held) noexcept {
    if (is_held != is_held_) change(is_held_ = is_held);
  }
  /// Follows the start of each wait.
  void discount_wait() const noexcept { change(false); }
  /// Begins the wait's handler, after which the context counts the wait down.
  void recount_wait() const noexcept { change(true); }

 private:
  void change(bool is_more) const noexcept {
    const auto tell = [is_more](const auto& executor) {
      is_more ? executor.on_work_started() : executor.on_work_finished();
    };
    if (context_ != nullptr) tell(context_->get_executor());
    if (pool_ != nullptr) tell(pool_->get_executor());
  }

  asio::io_context* context_ = nullptr;
  asio::thread_pool* pool_ = nullptr;
  bool is_held_ = false;
};

}  // namespace asio_rdma::detail
