#pragma once

#include <asio_rdma/polling.hpp>

#include "engine/clock.hpp"

namespace asio_rdma::detail {

class Engine;

/// Looks after a context's completion queues from an event until they are armed again.
///
/// It is one handler that posts itself again, so the context's others, and the reactor, get a turn
/// between any two of its own. With `Polling::events()` it arms at the first empty poll. That
/// comes after the event's handlers, so whatever they bring about at once needs no event.
class Spinner {
 public:
  explicit Spinner(Engine& engine) noexcept : engine_(engine) {}

  void set_mode(Polling polling);

  /// Something has happened, so an adaptive spin begins anew.
  void wake() noexcept {
    asleep_ = false;
    follows_handlers_ = true;
    idle_since_ = never;
  }

  /// It stops by itself once no operation is pending.
  void start_waiting();

 private:
  [[nodiscard]] bool is_enabled() const noexcept { return spin_ != Clock::duration::zero(); }
  void spin();

  Engine& engine_;
  Clock::duration spin_{};
  Clock::time_point idle_since_ = never;
  /// All queues are armed, and the next event wakes it.
  bool asleep_ = false;
  bool follows_handlers_ = true;
  bool posted_ = false;
};

}  // namespace asio_rdma::detail
