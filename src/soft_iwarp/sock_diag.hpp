#pragma once

#include <asio_rdma/endpoint.hpp>
#include <optional>

#include "soft_iwarp/tcp_state.hpp"

/// Asks the kernel for one TCP socket, at a cost that does not depend on the others.
namespace asio_rdma::detail::sock_diag {

/// Nothing if there is no such connection, no descriptor to ask with, or no module tcp_diag. A
/// socket that is bound to an interface, as a wildcard listener's are, is found only with that
/// `interface`.
std::optional<TcpState> find(const Endpoint& local, const Endpoint& remote,
                             unsigned interface) noexcept;

}  // namespace asio_rdma::detail::sock_diag
