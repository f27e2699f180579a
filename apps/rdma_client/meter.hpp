#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "rdma_client/histogram.hpp"

namespace programs {

using Clock = std::chrono::steady_clock;

/// The clock and the counters of one test, which all its connections share.
class Meter {
 public:
  /// Starts the clock. With a `duration`, operations are to begin only for that long.
  void start(std::optional<std::chrono::nanoseconds> duration) {
    started_ = latest_ = Clock::now();
    if (duration) deadline_ = started_ + *duration;
  }

  /// Records a round trip that ends now, and returns the time, to spare the caller a clock read.
  Clock::time_point time_round_trip(Clock::time_point begun) {
    latest_ = Clock::now();
    round_trips_.add(latest_ - begun);
    return latest_;
  }

  /// Counts an operation that is over, with all its checks.
  void count_operation() { ++operations_; }

  void stop() { latest_ = Clock::now(); }

  [[nodiscard]] bool has_time_left() const { return latest_ < deadline_; }
  [[nodiscard]] Clock::duration elapsed() const { return latest_ - started_; }
  [[nodiscard]] Clock::duration age() const { return Clock::now() - started_; }
  [[nodiscard]] std::uint64_t operations() const { return operations_; }
  [[nodiscard]] const Histogram& round_trips() const { return round_trips_; }

 private:
  Clock::time_point started_;
  Clock::time_point latest_;
  Clock::time_point deadline_ = Clock::time_point::max();
  std::uint64_t operations_ = 0;
  Histogram round_trips_;
};

}  // namespace programs
