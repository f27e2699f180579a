#pragma once

#include <asio_rdma/endpoint.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/address.hpp>
#include <cstdint>
#include <string>

namespace programs {

enum class Family { ipv4, ipv6 };

/// An address of the device called `name`, of the `preferred` family if it has one. Throws if there
/// is no such device, listing those that there are, or if it has no address.
boost::asio::ip::address address_of_device(const std::string& name, Family preferred);

/// Looks `host` up, or throws.
asio_rdma::Endpoint listening_endpoint(boost::asio::io_context& context, const std::string& host,
                                       std::uint16_t port);

}  // namespace programs
