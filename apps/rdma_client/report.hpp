#pragma once

#include <cstdint>
#include <string>

#include "common/request.hpp"
#include "rdma_client/meter.hpp"

namespace programs {

/// One test: what was done, and how it went.
struct Result {
  Request request;  ///< With the depth that was really used.
  std::uint64_t connections = 1;
  std::string device;
  Meter meter;
};

// The meter must have counted at least one operation.
std::string table_heading(const Result& result);
std::string table_row(const Result& result);
std::string to_json(const Result& result);

}  // namespace programs
