#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "engine/clock.hpp"

namespace asio_rdma::detail {

/// Keeps what a context's connections share for a moment after their end, since the next one often
/// follows at once. Only for a moment: a device cannot be removed while any of it exists.
///
/// A thread of the blocking pool drops the objects, because the context may have stopped running.
/// Whoever wants one back holds a `weak_ptr` to it.
class Spares : public std::enable_shared_from_this<Spares> {
 public:
  explicit Spares(Clock::duration lifetime = std::chrono::milliseconds(100)) noexcept
      : lifetime_(lifetime) {}

  /// Keeping an object again renews its time. Any thread must be able to destroy it.
  void keep(const std::shared_ptr<const void>& object) noexcept;
  /// Drops all now, and keeps nothing more.
  void close() noexcept;

 private:
  struct Entry {
    std::shared_ptr<const void> object;
    Clock::time_point due;
  };

  void schedule();
  void drop_when_due() noexcept;

  Clock::duration lifetime_;
  std::mutex mutex_;
  std::condition_variable closing_;
  /// The oldest first.
  std::list<Entry> entries_;
  bool scheduled_ = false;
  bool closed_ = false;
};

}  // namespace asio_rdma::detail
