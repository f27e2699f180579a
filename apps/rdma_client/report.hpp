#pragma once

#include <asio_rdma/device.hpp>
#include <cstdint>
#include <string>
#include <vector>

#include "common/request.hpp"
#include "rdma_client/meter.hpp"

namespace programs {

/// A part of a test, in time since its start.
struct Interval {
  Clock::duration start{};
  Clock::duration end{};
  std::uint64_t operations = 0;
};

/// One test: what was done, and how it went.
struct Result {
  Request request;  ///< With the depth that was really used.
  std::uint64_t connections = 1;
  bool bidirectional = false;
  std::string device{};
  Meter meter{};
  std::vector<Interval> intervals{};
  asio_rdma::Counters counters{};  ///< What the port's counters gained.
};

std::string interval_row(const Result& result, const Interval& interval);

// The meter must have counted at least one operation.
std::string table_heading(const Result& result);
std::string table_row(const Result& result);
std::string to_json(const Result& result);

/// What the table has no column for: each direction's rate, and the counters. Without `verbose`,
/// those that count ordinary traffic are left out.
std::vector<std::string> table_notes(const Result& result, bool verbose);

}  // namespace programs
