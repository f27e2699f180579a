#pragma once

#include <boost/asio/ip/address.hpp>
#include <string>

namespace programs {

enum class Family { ipv4, ipv6 };

/// An address of the device called `name`, of the `preferred` family if it has one. Throws if there
/// is no such device, listing those that there are, or if it has no address.
boost::asio::ip::address address_of_device(const std::string& name, Family preferred);

}  // namespace programs
