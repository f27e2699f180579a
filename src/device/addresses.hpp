#pragma once

#include <sys/socket.h>

#include <asio_rdma/device.hpp>
#include <asio_rdma/endpoint.hpp>
#include <string>
#include <vector>

#include "verbs/device_context.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma::detail {

/// An IPv4 address that is mapped into IPv6 comes out as plain IPv4, which rdma_cm needs.
asio::ip::address unmapped(const asio::ip::address& address);

Endpoint to_endpoint(const sockaddr& address);

asio::ip::address to_address(const Gid& gid);

/// IPv4 comes first, then IPv6, then link-local IPv6, which every interface has.
int rank(const asio::ip::address& address);

/// "192.0.2.1:7471" or "[2001:db8::1]:7471".
std::string to_string(const Endpoint& endpoint);

/// Whether an interface that is up has `address`.
bool is_own_address(const asio::ip::address& address);
/// Whether an interface that is down has it.
bool is_on_interface_that_is_down(const asio::ip::address& address);

/// Whether a packet from `gid` and `lid` is this machine's. RoCE has no LIDs, and within an
/// InfiniBand subnet the GID may be all zeros. Slow.
bool is_own_port(const Gid& gid, std::uint16_t lid);

/// Whether an Ethernet port's interface is missing from this network namespace.
bool is_in_other_namespace(const verbs::DeviceContext& device, unsigned port);

/// The index of the interface that an IPv6 address names, or 0.
unsigned scope_of(const asio::ip::address& address) noexcept;
/// Whether `address` is link-local, and names no interface. rdma_cm reports them all so.
bool lacks_scope(const asio::ip::address& address) noexcept;
/// Changes only an address that lacks its scope.
asio::ip::address with_scope(const asio::ip::address& address, unsigned interface) noexcept;
/// Throws `invalid_argument` for an address that lacks its scope.
void require_scope(const asio::ip::address& address);

/// The index of the interface that has this machine's address `own`, or 0. If several have it, one
/// of `device` is preferred. Slow.
unsigned interface_of(const asio::ip::address& own, const verbs::DeviceContext* device = nullptr);

struct RdmaAddress {
  asio::ip::address address;
  std::string device;
};

/// This machine's addresses that have an RDMA device, by `rank`.
std::vector<RdmaAddress> rdma_addresses();

/// `error::address_not_rdma`, listing the addresses that would do. Slow.
verbs::Failure not_rdma(const std::string& figures);

}  // namespace asio_rdma::detail
