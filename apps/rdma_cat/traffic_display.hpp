#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

namespace programs {

/// Shows the bytes and the rate of each direction on standard error, if that is a terminal.
class TrafficDisplay {
 public:
  /// Starts the clock. Without `live` only the totals are shown.
  explicit TrafficDisplay(bool live);
  TrafficDisplay(const TrafficDisplay&) = delete;
  TrafficDisplay& operator=(const TrafficDisplay&) = delete;

  /// Leaves the totals, with their mean rates.
  ~TrafficDisplay();

  void count_sent(std::size_t bytes);

  /// To be called before the bytes are written out.
  void count_received(std::size_t bytes);

  /// Redraws the line, with the rates since the last call.
  void tick();

 private:
  struct Counts {
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
  };

  void yield_terminal();
  std::string describe_since(const Counts& earlier);

  bool on_terminal_;
  bool input_is_terminal_;
  bool output_is_terminal_;
  bool live_;
  Counts at_start_;
  Counts at_tick_;
  Counts now_;
};

}  // namespace programs
