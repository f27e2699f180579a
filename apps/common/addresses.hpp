#pragma once

#include <asio_rdma/device.hpp>
#include <asio_rdma/endpoint.hpp>
#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/ip/address.hpp>
#include <cstdint>
#include <string>

namespace programs {

enum class Family { ipv4, ipv6 };

inline bool is_link_local(const boost::asio::ip::address& address) {
  return address.is_v6() && address.to_v6().is_link_local();
}

/// Throws if there is no such device, listing those that there are.
asio_rdma::Device find_device(const std::string& name);

/// An address of the device called `name`, of the `preferred` family if it has one, or throws.
boost::asio::ip::address address_of_device(const std::string& name, Family preferred);

/// Looks `host` up, or throws. An empty one means every address: `::`, which serves IPv4 too, or
/// `0.0.0.0` where the kernel has no IPv6.
asio_rdma::Endpoint listening_endpoint(const boost::asio::any_io_executor& executor,
                                       const std::string& host, std::uint16_t port);

}  // namespace programs
