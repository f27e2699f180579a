#pragma once

#include <asio_rdma/polling.hpp>
#include <cstdint>
#include <optional>
#include <string>

#include "common/request.hpp"
#include "common/tracing.hpp"
#include "rdma_server/budget.hpp"
#include "rdma_server/log.hpp"

namespace programs {

struct ServerOptions {
  std::string address;                ///< Empty for every address.
  std::optional<std::string> device;  ///< Takes the place of `address`.
  std::uint16_t port = 0;
  LogStyle log = LogStyle::failures;
  bool once = false;
  TraceStyle trace = TraceStyle::off;
  std::size_t threads = 1;
  asio_rdma::Polling polling;
  Caps caps;
  Request echo;  ///< What a peer without our handshake is taken to have asked for.
};

Program describe_server();

/// Throws `WrongCall`.
ServerOptions read_server_options(const Arguments& arguments);

/// Listens and serves until a signal comes, or `once` is fulfilled. Throws on a failure.
void serve(const ServerOptions& options);

}  // namespace programs
