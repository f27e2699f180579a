#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/command_line.hpp"
#include "common/request.hpp"

namespace programs {

struct ClientOptions {
  std::string host;
  std::uint16_t port = 0;
  std::string source;  ///< Empty to leave it to the routing table.
  Operation operation = Operation::send;
  std::vector<std::uint64_t> sizes;
  std::optional<std::uint64_t> count;  ///< For each connection. At least one of these two is set.
  std::optional<std::chrono::nanoseconds> duration;
  std::uint32_t depth = 1;
  std::uint64_t connections = 1;
  bool verify = true;
  bool json = false;
  bool trace = false;

  /// What to ask of the server for `size`: the depth is lowered where it would cost too much
  /// memory.
  [[nodiscard]] Request request_for(std::uint64_t size) const;
};

Program describe_client();

/// Throws `WrongCall`.
ClientOptions read_client_options(const Arguments& arguments);

}  // namespace programs
