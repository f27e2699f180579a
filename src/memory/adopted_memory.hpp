#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <atomic>
#include <cstddef>
#include <span>

namespace asio_rdma::detail {

/// While it exists, marks addresses that the processor must not read or write.
///
/// The marks hold for the whole process: a socket in another domain, or on TCP, would fault on the
/// bytes just the same. Every path that copies a caller's buffer, or sends it inline, asks first.
class AdoptedMemory {
 public:
  explicit AdoptedMemory(asio::const_buffer memory);
  AdoptedMemory(const AdoptedMemory&) = delete;
  AdoptedMemory& operator=(const AdoptedMemory&) = delete;
  ~AdoptedMemory();

  /// Most programs adopt nothing, and pay only for this.
  [[nodiscard]] static bool exists() noexcept {
    return count_.load(std::memory_order_acquire) != 0;
  }

  /// Whether any of the bytes is marked. It takes no lock near the bytes that this thread last
  /// asked about.
  [[nodiscard]] static bool overlaps(asio::const_buffer bytes) noexcept {
    return exists() && search(bytes);
  }

  [[nodiscard]] static bool overlaps(std::span<const asio::mutable_buffer> buffers) noexcept {
    return exists() && search(buffers);
  }

 private:
  static bool search(asio::const_buffer bytes) noexcept;
  static bool search(std::span<const asio::mutable_buffer> buffers) noexcept;

  static inline std::atomic<std::size_t> count_{0};
  asio::const_buffer memory_;
};

}  // namespace asio_rdma::detail
