#pragma once

#include <asio_rdma/fallback_options.hpp>

#include "engine/engine.hpp"

namespace asio_rdma::detail {

/// The policy of `options`, unless `ASIO_RDMA_TRANSPORT` names another. Throws a `Failure`.
TransportPolicy policy_in_force(const FallbackOptions& options);

/// Counts and traces a fallback. On a machine that has a device, the first is also printed: a
/// fallback that nobody notices is a slow program that nobody can explain.
void report_fallback(Engine& engine, const Failure& reason) noexcept;

}  // namespace asio_rdma::detail
