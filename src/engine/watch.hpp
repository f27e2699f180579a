#pragma once

#include <functional>
#include <memory>

namespace asio_rdma::detail {

class Engine;

/// Waits in Asio for a descriptor that belongs to rdma-core, and starts a turn when it is readable.
///
/// Each wait checks the descriptor anew, so `on_readable` need not read all that is there.
class Watch {
 public:
  Watch(Engine& engine, int descriptor, std::function<void()> on_readable);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  /// Leaves the descriptor open. May be called from `on_readable`.
  ~Watch();

  void start_waiting();
  void stop_waiting();

 private:
  struct State;
  /// Shared with the wait's handler, which can come after the end of the watch.
  std::shared_ptr<State> state_;
};

}  // namespace asio_rdma::detail
