#pragma once

#include <asio_rdma/connection.hpp>
#include <asio_rdma/memory_region.hpp>
#include <boost/asio/awaitable.hpp>
#include <string>

#include "rdma_pingpong/options.hpp"
#include "rdma_pingpong/watchdog.hpp"

namespace programs {

/// The round trips: the client sends a message, and the server sends it back.
class Rally {
 public:
  /// Registers the client's message, so this must outlive the connection.
  Rally(const asio_rdma::ProtectionDomain& domain, const PingpongOptions& options,
        Watchdog& watchdog);

  asio::awaitable<void> play(asio_rdma::Connection& connection);

 private:
  asio::awaitable<void> ping(asio_rdma::Connection& connection);
  asio::awaitable<void> pong(asio_rdma::Connection& connection);
  void inspect(const asio_rdma::Message& message);

  const PingpongOptions& options_;
  Watchdog& watchdog_;
  std::string payload_;  ///< A server learns it from the first message, and only to check.
  asio_rdma::MemoryRegion region_;
};

}  // namespace programs
