#pragma once

#include <asio_rdma/device.hpp>
#include <string>

#include "verbs/device_context.hpp"

namespace asio_rdma::detail {

/// What never changes of a device.
struct DeviceFacts {
  std::string name;
  std::uint64_t guid = 0;
  Transport transport = Transport::infiniband;
  bool emulated = false;
  std::string driver{};
  DeviceLimits limits;
};

Device describe(const verbs::DeviceContext& context);

/// Throws if `device` is empty or has been removed.
verbs::DeviceContext::Pointer open(const Device& device);

}  // namespace asio_rdma::detail
