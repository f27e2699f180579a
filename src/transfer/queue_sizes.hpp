#pragma once

#include <infiniband/verbs.h>

#include <asio_rdma/connection_limits.hpp>
#include <asio_rdma/connection_options.hpp>
#include <asio_rdma/device.hpp>

namespace asio_rdma::detail {

/// Lowers the wishes to what the device says it can do.
ConnectionLimits grant(const ConnectionOptions& options, const DeviceLimits& device) noexcept;

/// What to ask for when making the queue pair.
ibv_qp_cap capacities_for(const ConnectionLimits& limits) noexcept;

/// Lowers them again, to what the device then gave.
void lower_to(const ibv_qp_cap& given, ConnectionLimits& limits) noexcept;

}  // namespace asio_rdma::detail
