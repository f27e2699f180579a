#pragma once

#include <cstddef>
#include <cstdint>

namespace asio_rdma::detail {

/// Receive buffers of one size, side by side in registered memory.
struct ReceiveBuffers {
  [[nodiscard]] bool has(std::uint32_t index) const noexcept { return index - first_index < count; }
  [[nodiscard]] std::byte* at(std::uint32_t index) const noexcept {
    return data + (index - first_index) * stride;
  }

  std::byte* data = nullptr;
  std::uint32_t local_key = 0;
  std::uint32_t count = 0;
  std::size_t size = 0;
  std::size_t stride = size;
  /// Two sets that one queue pair uses in turn are told apart by their indexes.
  std::uint32_t first_index = 0;
};

}  // namespace asio_rdma::detail
