#pragma once

namespace asio_rdma::detail {

/// How a connection ends. No I/O: `ReliableConnection` carries the actions out.
///
/// No step waits for a flush, for DISCONNECTED or for TIMEWAIT_EXIT: on some device or other, each
/// of them never comes.
class TeardownMachine {
 public:
  enum class State {
    open,
    draining,    // async_disconnect waits for what was begun.
    confirming,  // iWARP: it waits for a READ behind that.
    ended,       // The queue pair is gone. Messages that had arrived can still be received.
    closed,
  };

  enum class Input {
    disconnect,
    disconnect_cancelled,
    drained,              // All that was begun has reached the peer's adapter.
    drained_unconfirmed,  // All has completed, which on iWARP does not mean that it has arrived.
    peer_left,
    queue_pair_failed,
    failure,  // A deadline, a refused post, or the device's removal.
    close,
  };

  enum class Action {
    none,
    confirm_with_read,
    disconnect,      // End in order.
    drain_and_fail,  // Take what the adapter has finished, and fail the rest.
    abort,           // Fail all operations, and drop unread messages.
  };

  [[nodiscard]] State state() const noexcept { return state_; }
  [[nodiscard]] bool has_ended() const noexcept { return state_ >= State::ended; }

  Action on(Input input) noexcept;

 private:
  Action next(State state, Action action = Action::none) noexcept {
    state_ = state;
    return action;
  }

  State state_ = State::open;
};

}  // namespace asio_rdma::detail
