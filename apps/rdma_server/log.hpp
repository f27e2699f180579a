#pragma once

#include <boost/json/object.hpp>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace programs {

enum class LogStyle { failures, verbose, json };

/// The server's events: as lines on standard error, or as JSON objects on standard output.
class Log {
 public:
  explicit Log(LogStyle style) : style_(style) {}

  /// An event that only `verbose` and `json` show. `fields` are for `json`.
  void note(std::string_view event, const std::string& message, const boost::json::object& fields);

  /// An event that every style shows, but `failures` only so often: a flood must not fill a disk.
  void warn(std::string_view event, const std::string& message, const boost::json::object& fields);

  /// Says how many lines were left out since it last did, if any.
  void report_omissions();

 private:
  LogStyle style_;
  std::chrono::steady_clock::time_point second_ends_;
  std::uint64_t written_ = 0;
  std::uint64_t omitted_ = 0;
};

}  // namespace programs
