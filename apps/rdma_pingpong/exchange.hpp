#pragma once

#include <asio_rdma/direct_connector.hpp>
#include <boost/asio/awaitable.hpp>

#include "rdma_pingpong/options.hpp"
#include "rdma_pingpong/watchdog.hpp"

// ibv_rc_pingpong's set-up over TCP. The client sends its address record, the server connects its
// queue pair and answers with its own, and the client confirms.

namespace programs {

struct Peer {
  asio_rdma::QueuePairAddress address;
  asio_rdma::Connection connection;
};

asio::awaitable<Peer> exchange_as_client(asio_rdma::DirectConnector& connector,
                                         const PingpongOptions& options, Watchdog& watchdog);

/// Waits for a client for as long as it takes; the deadline starts once one has come.
asio::awaitable<Peer> exchange_as_server(asio_rdma::DirectConnector& connector,
                                         const PingpongOptions& options, Watchdog& watchdog);

}  // namespace programs
