#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <boost/intrusive/set.hpp>
#include <functional>
#include <optional>

#include "engine/clock.hpp"
#include "engine/context_executor.hpp"

#include ASIO_RDMA_ASIO(basic_waitable_timer.hpp)

namespace asio_rdma::detail {

class Engine;

/// Calls a function at a set time, with the engine's lock, or as soon after as the engine is at
/// work. Setting it cannot fail. It must be cleared before the lock is last released.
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
  Deadlines(Engine& engine, ContextExecutor executor) : engine_(engine), timer_(executor) {}

  /// `never` clears the deadline.
  void set(Deadline& deadline, Clock::time_point time) noexcept;
  [[nodiscard]] Clock::time_point earliest() const noexcept {
    return set_.empty() ? never : set_.begin()->time_;
  }
  /// Calls the functions that are due by `now`, and tells whether there was one.
  bool expire(Clock::time_point now);

  [[nodiscard]] bool is_timer_late() const noexcept { return earliest() < timer_expiry_; }
  void start_waiting() {
    if (is_timer_late()) wait_for_earliest();
  }
  void stop_waiting();
  void close() noexcept { timer_.reset(); }

 private:
  void wait_for_earliest();

  Engine& engine_;
  std::optional<asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, ContextExecutor>>
      timer_;
  /// It is not moved back when a deadline is cleared: waking once for nothing is cheaper.
  Clock::time_point timer_expiry_ = never;
  boost::intrusive::multiset<Deadline, boost::intrusive::constant_time_size<false>> set_;
};

}  // namespace asio_rdma::detail
