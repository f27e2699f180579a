#pragma once

#include <asio_rdma/detail/executor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/intrusive/set.hpp>
#include <functional>
#include <optional>

#include "engine/clock.hpp"

namespace asio_rdma::detail {

class Engine;

/// Calls a function at a set time, with the engine's lock, if an operation is pending by then or
/// once one is. Setting it allocates nothing. It must be cleared before the lock is last released.
class Deadline : public boost::intrusive::set_base_hook<
                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  explicit Deadline(std::function<void()> on_expiry) : on_expiry_(std::move(on_expiry)) {}

  void clear() noexcept { unlink(); }
  [[nodiscard]] bool is_set() const noexcept { return is_linked(); }

  /// `never` while it is not set.
  [[nodiscard]] Clock::time_point time() const noexcept { return is_set() ? time_ : never; }

  friend bool operator<(const Deadline& left, const Deadline& right) noexcept {
    return left.time_ < right.time_;
  }

 private:
  friend class Deadlines;
  std::function<void()> on_expiry_;
  Clock::time_point time_;
};

/// All the deadlines of a context, on one timer.
class Deadlines {
 public:
  Deadlines(Engine& engine, const asio::any_io_executor& executor)
      : engine_(engine), timer_(executor) {}

  /// `never` clears it.
  void set(Deadline& deadline, Clock::time_point time);

  void start_waiting() {
    if (!set_.empty() && set_.begin()->time_ < timer_expiry_) wait_for_earliest();
  }
  void stop_waiting();
  void close() noexcept { timer_.reset(); }

 private:
  void wait_for_earliest();
  void on_timer();

  Engine& engine_;
  std::optional<asio::steady_timer> timer_;
  /// It is not moved back when a deadline is cleared: waking once for nothing is cheaper.
  Clock::time_point timer_expiry_ = never;
  boost::intrusive::multiset<Deadline, boost::intrusive::constant_time_size<false>> set_;
};

}  // namespace asio_rdma::detail
