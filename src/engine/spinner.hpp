#pragma once

#include <asio_rdma/polling.hpp>

#include "engine/clock.hpp"

namespace asio_rdma::detail {

class Engine;

/// Polls a context's completion queues in place of waiting for their events.
///
/// It is one handler that posts itself again, so the context's others, and the reactor, get a turn
/// between any two of its own. While it spins, queues are not armed again.
class Spinner {
 public:
  explicit Spinner(Engine& engine) noexcept : engine_(engine) {}

  void set_mode(Polling polling);
  [[nodiscard]] bool is_enabled() const noexcept { return spin_ != Clock::duration::zero(); }

  /// Something has happened, so an adaptive spin begins anew.
  void wake() noexcept {
    asleep_ = false;
    idle_since_ = never;
  }

  /// It stops by itself once no operation is pending.
  void start_waiting() {
    if (is_enabled() && !asleep_ && !posted_) post_turn();
  }

 private:
  void post_turn();
  void spin();

  Engine& engine_;
  Clock::duration spin_{};
  Clock::time_point idle_since_ = never;
  /// All queues are armed, and the next event wakes it.
  bool asleep_ = false;
  bool posted_ = false;
};

}  // namespace asio_rdma::detail
