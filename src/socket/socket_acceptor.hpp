#pragma once

#include <asio_rdma/basic_acceptor.hpp>

#include "socket/carrier.hpp"

namespace asio_rdma::detail {

/// Listens by the transports that the factory's policy allows, or throws a `Failure`. RDMA and TCP
/// listen apart on one port number, and negotiate nothing.
SharedAcceptor listen_for_sockets(const IoExecutor& io, const Endpoint& local,
                                  const std::shared_ptr<const CarrierFactory>& factory);

}  // namespace asio_rdma::detail
