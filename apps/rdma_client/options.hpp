#pragma once

#include <asio_rdma/connection_options.hpp>
#include <asio_rdma/polling.hpp>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/command_line.hpp"
#include "common/request.hpp"
#include "common/tracing.hpp"

namespace programs {

struct ClientOptions {
  std::string host;
  std::uint16_t port = 0;
  std::string source;                 ///< Empty to leave it to the routing table.
  std::optional<std::string> device;  ///< Takes the place of `source`.
  Operation operation = Operation::send;
  bool datagrams = false;
  std::vector<std::uint64_t> sizes;
  bool is_sweep = false;  ///< The sizes are `all`, so those that cannot be sent are left out.
  std::optional<std::uint64_t> count;  ///< For each connection. At least one of these two is set.
  std::optional<std::chrono::nanoseconds> duration;
  std::uint32_t depth = 1;
  std::uint64_t connections = 1;  ///< With those that `bidirectional` adds.
  bool bidirectional = false;
  bool tries_large_message = false;  ///< No size is given, so the default may hide a wrong MTU.
  std::optional<std::chrono::nanoseconds> interval;
  std::optional<std::chrono::nanoseconds> timeout;  ///< Unless given, each wait has its own.
  std::optional<std::uint64_t> receive_depth;       ///< Unless given, as many as the depth needs.
  asio_rdma::Tuning tuning;
  bool verify = true;
  bool json = false;
  bool verbose = false;
  TraceStyle trace = TraceStyle::off;
  asio_rdma::Polling polling;

  /// What to ask of the server for `size`: the depth is lowered where it would cost too much
  /// memory, or an echo could find no receive.
  [[nodiscard]] Request request_for(std::uint64_t size) const;

  /// The client's end of a connection that carries out `request`.
  [[nodiscard]] asio_rdma::ConnectionOptions connection_options(const Request& request) const;
};

Program describe_client();

/// Throws `WrongCall`.
ClientOptions read_client_options(const Arguments& arguments);

}  // namespace programs
