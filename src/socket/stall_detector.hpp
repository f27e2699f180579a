#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "engine/clock.hpp"

namespace asio_rdma::detail {

/// Notices that a count of progress has stopped, from looks at regular intervals.
class StallDetector {
 public:
  /// A stall is this many intervals without progress.
  static constexpr int intervals = 4;

  /// When to look next, for a stall of `timeout`. Zero means never.
  static Clock::time_point next_look(Clock::duration timeout) noexcept {
    if (timeout <= Clock::duration::zero()) return never;
    return expiry(Clock::now(), std::max(timeout / intervals, Clock::duration(1)));
  }

  /// `progress` is empty while nothing should move. True for a stall.
  bool look(std::optional<std::uint64_t> progress) noexcept {
    idle_intervals_ = progress && progress == last_ ? idle_intervals_ + 1 : 0;
    last_ = progress;
    return idle_intervals_ >= intervals;
  }

 private:
  std::optional<std::uint64_t> last_;
  int idle_intervals_ = 0;
};

}  // namespace asio_rdma::detail
