#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include <ctime>
#include "rdma_client/histogram.hpp"

namespace programs {

using Clock = std::chrono::steady_clock;

/// The clock and the counters of one test, which all its connections share.
class Meter {
 public:
  /// Starts the clock. With a `duration`, operations are to begin only for that long.
  void start(std::optional<std::chrono::nanoseconds> duration) {
    started_ = latest_ = Clock::now();
    processor_time_at_start_ = std::clock();
    if (duration) deadline_ = started_ + *duration;
  }

  /// Records a round trip, and returns its end, to spare the caller a clock read.
  Clock::time_point time_round_trip(Clock::time_point begun,
                                    Clock::time_point ended = Clock::now()) {
    latest_ = ended;
    round_trips_.add(ended - begun);
    return ended;
  }

  /// Counts an operation that is over, with all its checks.
  void count_operation(bool is_read = false) {
    ++operations_;
    if (is_read) ++reads_;
  }

  void count_losses(std::uint64_t datagrams) { lost_ += datagrams; }

  /// For a datagram that was only late.
  void take_back_loss() { --lost_; }

  /// Ends the test now, or with its last round trip.
  void stop(bool at_last_round_trip) {
    const auto ticks = static_cast<double>(std::clock() - processor_time_at_start_);
    if (!at_last_round_trip) latest_ = Clock::now();
    cpu_percent_ = 100 * ticks / CLOCKS_PER_SEC / std::chrono::duration<double>(age()).count();
  }

  [[nodiscard]] bool has_time_left() const { return has_time_left(latest_); }
  [[nodiscard]] bool has_time_left(Clock::time_point now) const { return now < deadline_; }
  [[nodiscard]] Clock::duration elapsed() const { return latest_ - started_; }
  [[nodiscard]] Clock::duration age() const { return Clock::now() - started_; }
  [[nodiscard]] std::uint64_t operations() const { return operations_; }
  [[nodiscard]] std::uint64_t reads() const { return reads_; }
  /// Of the whole process, in user space and in the kernel, until `stop`. One processor is 100.
  [[nodiscard]] double cpu_percent() const { return cpu_percent_; }
  [[nodiscard]] std::uint64_t lost() const { return lost_; }
  [[nodiscard]] const Histogram& round_trips() const { return round_trips_; }

 private:
  Clock::time_point started_;
  Clock::time_point latest_;
  Clock::time_point deadline_ = Clock::time_point::max();
  std::uint64_t operations_ = 0;
  std::uint64_t reads_ = 0;
  std::uint64_t lost_ = 0;
  std::clock_t processor_time_at_start_ = 0;
  double cpu_percent_ = 0;
  Histogram round_trips_;
};

}  // namespace programs
