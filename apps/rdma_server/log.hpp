#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace programs {

/// Writes lines to standard error, but only so many a second: a flood must not fill a disk.
class Log {
 public:
  void write(std::string_view line);

  /// Says how many lines were left out since it last did, if any.
  void report_omissions();

 private:
  std::chrono::steady_clock::time_point second_ends_;
  std::uint64_t written_ = 0;
  std::uint64_t omitted_ = 0;
};

}  // namespace programs
