#pragma once

#include <asio_rdma/endpoint.hpp>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "verbs/cm_id.hpp"

/// From what a program calls its server to the addresses that rdma_cm can use. These throw a
/// `Failure`.
namespace asio_rdma::detail {

/// For the kernel's neighbour look-up and path query. The caller's own deadline runs beside it.
constexpr std::chrono::milliseconds resolve_step_timeout{5000};

/// Nothing if either is a name, which needs `look_up`.
std::optional<Endpoint> parse_endpoint(const std::string& host, const std::string& service);

/// Blocks.
std::vector<Endpoint> look_up(const std::string& host, const std::string& service);

/// Whether `endpoint` stands for this machine's own RDMA addresses. Listing those is slow.
bool is_this_machine(const Endpoint& endpoint);

/// Replaces loopback, which has no RDMA device, by this machine's own RDMA addresses. With a
/// `source`, keeps only those of its family. Gives at least one.
std::vector<Endpoint> candidates(const std::vector<Endpoint>& named,
                                 const asio::ip::address& source);

/// Whether `endpoint` is this machine's, and nobody has bound it.
bool is_vacant(const Endpoint& endpoint) noexcept;

}  // namespace asio_rdma::detail
