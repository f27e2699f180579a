#pragma once

#include <array>
#include <asio_rdma/detail/asio.hpp>
#include <asio_rdma/error.hpp>
#include <cstddef>
#include <cstdint>

namespace asio_rdma {

/// Names a range of a peer's memory. The peer gets it from `MemoryRegion::remote()` and sends it.
struct RemoteBuffer {
  /// The size of `to_bytes()`.
  static constexpr std::size_t wire_size = 20;

  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::uint32_t key = 0;  ///< The region's rkey.

  /// A part of this range, or `error::out_of_bounds`.
  ///
  /// It restricts nothing: whoever has the key reaches the whole region.
  [[nodiscard]] RemoteBuffer slice(std::uint64_t offset, std::uint64_t length) const;
  [[nodiscard]] RemoteBuffer slice(std::uint64_t offset, std::uint64_t length,
                                   error_code& error) const;

  /// Address (8 bytes), size (8) and key (4), each big-endian. This format never changes.
  [[nodiscard]] std::array<std::byte, wire_size> to_bytes() const noexcept;

  /// Reads what `to_bytes()` wrote. Trailing bytes are ignored; too few give `message_size`.
  [[nodiscard]] static RemoteBuffer from_bytes(asio::const_buffer bytes);
  [[nodiscard]] static RemoteBuffer from_bytes(asio::const_buffer bytes, error_code& error);
  [[nodiscard]] static RemoteBuffer from_bytes(const std::array<std::byte, wire_size>& bytes) {
    return from_bytes(asio::const_buffer(bytes.data(), bytes.size()));
  }

  friend bool operator==(const RemoteBuffer&, const RemoteBuffer&) = default;
};

}  // namespace asio_rdma
