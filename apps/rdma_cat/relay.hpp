#pragma once

#include <cstdint>
#include <string>

namespace programs {

struct RelayOptions {
  bool listen = false;
  std::string host;
  std::uint16_t port = 0;
  bool trace = false;
};

/// Joins standard input and output to one stream, until both directions have ended. Throws unless
/// both were complete.
void relay(const RelayOptions& options);

}  // namespace programs
