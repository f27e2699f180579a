#pragma once

#include <asio_rdma/endpoint.hpp>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "engine/tracer.hpp"
#include "verbs/cm_id.hpp"

/// From what a program calls its server to the addresses that rdma_cm can use. These throw a
/// `Failure`.
namespace asio_rdma::detail {

/// For the kernel's neighbour look-up and path query. The caller's own deadline runs beside it.
constexpr std::chrono::milliseconds look_up_timeout{5000};

/// Nothing if either is a name, which needs `look_up`.
std::optional<Endpoint> parse_endpoint(const std::string& host, const std::string& service);

/// Blocks.
std::vector<Endpoint> look_up(const std::string& host, const std::string& service);

/// Replaces loopback, which has no RDMA device, by this machine's own RDMA addresses. With a
/// `source`, keeps only those of its family. Gives at least one.
std::vector<Endpoint> candidates(const std::vector<Endpoint>& named,
                                 const asio::ip::address& source);

/// Begins to look for the device. With an unspecified `source`, the routing table chooses.
void resolve_address(verbs::CmId& id, const asio::ip::address& source, const Endpoint& server,
                     Tracer& tracer);

/// Whether `endpoint` is this machine's, and nobody has bound it.
bool is_vacant(const Endpoint& endpoint) noexcept;

}  // namespace asio_rdma::detail
