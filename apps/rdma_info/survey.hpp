#pragma once

#include <asio_rdma/device.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "common/numbers.hpp"

// The facts about this machine, without any judgement of them.

namespace programs {

/// A locked-memory limit of this much or more is no concern.
inline constexpr std::uint64_t ample_locked_memory = 64 * mebibyte;

/// A file in /dev/infiniband.
struct DeviceFile {
  std::string path;
  std::error_code error;  ///< Why this user cannot read and write it.
};

/// A device as the kernel lists it, whether or not this process can open it.
struct KernelDevice {
  std::string name;
  std::optional<DeviceFile> file;  ///< None without ib_uverbs.
};

/// A device that the library has opened.
struct OpenDevice {
  asio_rdma::Device device;
  std::vector<asio_rdma::Port> ports;
  std::map<unsigned, asio_rdma::Counters> counters;  ///< By port number.
  std::vector<boost::asio::ip::address> addresses;
  bool short_of_locked_memory = false;  ///< The limit is not ample, and the driver enforces it.
  std::string failure;                  ///< Why the facts above are incomplete, if they are.
};

struct Survey {
  bool has_rdma_core = true;
  std::vector<KernelDevice> kernel_devices;
  std::vector<OpenDevice> devices;
  std::optional<DeviceFile> connection_manager;      ///< None without rdma_ucm.
  std::optional<std::uint64_t> locked_memory_limit;  ///< In bytes; none if unlimited.

  [[nodiscard]] bool has_connection_manager() const {
    return connection_manager && !connection_manager->error;
  }
};

/// Of all devices, or of the one called `only`. Throws if there is none of that name.
Survey survey_machine(const std::optional<std::string>& only);

}  // namespace programs
