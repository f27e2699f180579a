#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <cstdint>
#include <optional>

namespace asio_rdma {

/// The settings of one send or write.
struct PostOptions {
  /// 32 bits that reach the peer as `Message::immediate()`, in host order at both ends. A write
  /// that carries them takes one of the peer's receives. Few iWARP devices have immediate data: see
  /// `DeviceLimits`.
  std::optional<std::uint32_t> immediate{};
  /// Begin only once all earlier reads and atomics have completed.
  bool fence = false;
};

}  // namespace asio_rdma
