#pragma once

#include <asio_rdma/polling.hpp>

#include "engine/clock.hpp"
#include "engine/completions.hpp"

namespace asio_rdma::detail {

/// Looks after a context's completion queues from an event until they are armed again.
///
/// Each spin is a turn of its own, so the context's other handlers, and the reactor, get theirs
/// between any two. With `Polling::events()` it arms at the first empty poll. That comes after the
/// event's handlers, so whatever they bring about at once needs no event.
class Spinner {
 public:
  explicit Spinner(Completions& completions) noexcept : completions_(completions) {}

  void set_mode(Polling polling);

  /// Something has happened, so an adaptive spin begins anew.
  void wake() noexcept {
    asleep_ = false;
    follows_handlers_ = true;
    idle_since_ = never;
  }

  /// If not, the next completion raises an event.
  [[nodiscard]] bool wants_turn() const noexcept {
    return is_enabled() ? !asleep_ && completions_.queue_count() != 0 : completions_.has_unarmed();
  }
  /// Tells whether there was a completion. `has_other_work` keeps the spin short.
  bool spin(bool has_other_work);
  /// In place of `spin` while no operation is pending: the next completion raises an event.
  void rest() {
    asleep_ = true;
    completions_.arm_all();
  }

 private:
  [[nodiscard]] bool is_enabled() const noexcept { return spin_ != Clock::duration::zero(); }

  Completions& completions_;
  Clock::duration spin_{};
  Clock::time_point idle_since_ = never;
  /// All queues are armed, and the next event wakes it.
  bool asleep_ = false;
  bool follows_handlers_ = true;
};

}  // namespace asio_rdma::detail
