#pragma once

#include <asio_rdma/polling.hpp>
#include <cstdint>
#include <optional>
#include <string>

#include "common/request.hpp"
#include "common/tracing.hpp"
#include "rdma_server/budget.hpp"

namespace programs {

struct ServerOptions {
  std::string address;
  std::optional<std::string> device;  ///< Takes the place of `address`.
  std::uint16_t port = 0;
  bool once = false;
  TraceStyle trace = TraceStyle::off;
  std::size_t threads = 1;
  asio_rdma::Polling polling;
  Caps caps;
  Request echo;  ///< What a peer without our handshake is taken to have asked for.
};

/// Listens and serves until a signal comes, or `once` is fulfilled. Throws on a failure.
void serve(const ServerOptions& options);

}  // namespace programs
