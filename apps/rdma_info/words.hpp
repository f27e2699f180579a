#pragma once

#include <asio_rdma/device.hpp>
#include <boost/json/value.hpp>
#include <cstdint>
#include <string>

#include "rdma_info/survey.hpp"

// A device's facts as text, the same for the table and for JSON.

namespace programs {

/// "5054:00ff:fe12:3456", as ibv_devinfo shows it.
std::string format_guid(std::uint64_t guid);

/// All eight groups, as sysfs shows it.
std::string format_gid(const asio_rdma::Gid& gid);

/// The IP address that a RoCE GID stands for. Empty on other transports.
std::string address_of(const asio_rdma::GidEntry& entry);

/// The port's network interface. Empty if it has none.
std::string interface_of(const asio_rdma::Port& port);

/// By their names in `DeviceLimits`.
boost::json::object list_limits(const asio_rdma::DeviceLimits& limits);

boost::json::object list_counters(const OpenDevice& facts, const asio_rdma::Port& port);

}  // namespace programs
