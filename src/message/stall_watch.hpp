#pragma once

#include "engine/clock.hpp"
#include "message/protocol.hpp"

namespace asio_rdma::detail::messages {

/// Notices a message that has stopped on its way, from looks at regular intervals.
class StallWatch {
 public:
  /// A stall is this many intervals without progress.
  static constexpr int intervals = 4;

  /// When to look next, for a stall of `timeout`. Zero means never.
  static Clock::time_point next_look(Clock::duration timeout) noexcept {
    if (timeout <= Clock::duration::zero()) return never;
    return expiry(Clock::now(), std::max(timeout / intervals, Clock::duration(1)));
  }

  /// True if either direction has stalled.
  bool look(const Protocol::Progress& now) noexcept {
    const bool sending = sending_.look(now.sending);
    return receiving_.look(now.receiving) || sending;
  }

 private:
  struct Direction {
    bool look(std::optional<std::uint64_t> now) noexcept {
      idle_intervals = now && now == last ? idle_intervals + 1 : 0;
      last = now;
      return idle_intervals >= intervals;
    }

    std::optional<std::uint64_t> last;
    int idle_intervals = 0;
  };

  Direction sending_;
  Direction receiving_;
};

}  // namespace asio_rdma::detail::messages
