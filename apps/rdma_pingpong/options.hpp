#pragma once

#include <asio_rdma/direct_connector.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "common/command_line.hpp"
#include "common/tracing.hpp"

namespace programs {

struct PingpongOptions {
  std::optional<std::string> server;  ///< Without one, this end is the server.
  std::uint16_t port = 0;
  std::optional<std::string> device;
  asio_rdma::DirectOptions direct;
  std::size_t size = 0;
  std::size_t receive_depth = 0;
  std::uint64_t iterations = 0;
  std::chrono::nanoseconds timeout{};
  bool check = false;
  bool events = false;
  TraceStyle trace = TraceStyle::off;
};

Program describe_pingpong();

/// Throws `WrongCall`.
PingpongOptions read_pingpong_options(const Arguments& arguments);

}  // namespace programs
