#pragma once

#include <cstdint>
#include <string>

#include "common/tracing.hpp"

namespace programs {

struct RelayOptions {
  bool listen = false;
  std::string host;
  std::uint16_t port = 0;
  TraceStyle trace = TraceStyle::off;
};

/// Joins standard input and output to one stream, until both directions have ended. Throws unless
/// both were complete.
void relay(const RelayOptions& options);

}  // namespace programs
