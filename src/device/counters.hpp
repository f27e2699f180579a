#pragma once

#include <asio_rdma/device.hpp>
#include <filesystem>
#include <optional>
#include <string>

namespace asio_rdma::detail {

/// One port's counters, from sysfs. Empty if the kernel shows none, or has no such device or port.
///
/// A driver may ask its firmware for each counter, so the call can block for milliseconds.
Counters read_counters(const std::string& device, unsigned port,
                       const std::filesystem::path& devices_folder = "/sys/class/infiniband");

/// One of the driver's own counters.
std::optional<std::uint64_t> read_driver_counter(const std::string& device, unsigned port,
                                                 const std::string& name);

}  // namespace asio_rdma::detail
