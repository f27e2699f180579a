#pragma once

#include <asio_rdma/stream_options.hpp>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "common/tracing.hpp"

namespace programs {

struct RelayOptions {
  bool listen = false;
  bool keep_listening = false;
  bool connect_only = false;
  bool verbose = false;
  std::string host;  ///< Empty to listen everywhere.
  std::uint16_t port = 0;
  std::optional<std::chrono::nanoseconds> idle_timeout;
  asio_rdma::StreamOptions stream;
  TraceStyle trace = TraceStyle::off;
};

Program describe_cat();

/// Throws `WrongCall`.
RelayOptions read_cat_options(const Arguments& arguments);

/// Joins standard input and output to a stream, until both directions have ended. Throws unless
/// both were complete.
void relay(const RelayOptions& options);

}  // namespace programs
