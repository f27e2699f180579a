#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <asio_rdma/error.hpp>
#include <asio_rdma/protection_domain.hpp>
#include <asio_rdma/remote_buffer.hpp>
#include <cstddef>
#include <memory>

struct ibv_mr;

namespace asio_rdma {

namespace detail {
class Region;
}

/// Who may do what with a region. Combine with `|`.
enum class Access : unsigned {
  local_read = 1,      ///< A source of this end's sends and writes, and no more.
  local = 2,           ///< Also a target of this end's reads.
  remote_read = 4,     ///< Peers may read it.
  remote_write = 8,    ///< Peers may write it.
  remote_atomic = 16,  ///< Peers may use atomics on it.
  /// The adapter may place bytes out of order, which is faster on some platforms. A completion
  /// still vouches for all earlier bytes. Not for memory that is polled, or that atomics use.
  relaxed_ordering = 32,
};

constexpr Access operator|(Access left, Access right) noexcept {
  return static_cast<Access>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}

/// Memory that the adapter can reach: pinned, and registered in a protection domain.
///
/// Operations find the region by address, and then move its bytes without a copy. The memory must
/// outlive the region, and the region the operations that use it. Regions may overlap, and an
/// operation may then use any that covers its bytes. Registering is slow, runs on the calling
/// thread, and counts against `ulimit -l` in whole pages.
class MemoryRegion {
 public:
  using native_handle_type = ibv_mr*;

  /// Holds no memory.
  MemoryRegion() noexcept;

  /// Registers the caller's memory. Remote access includes `Access::local`, unless
  /// `Access::local_read` is given with it.
  MemoryRegion(const ProtectionDomain& domain, asio::mutable_buffer memory,
               Access access = Access::local);
  MemoryRegion(const ProtectionDomain& domain, asio::mutable_buffer memory, Access access,
               error_code& error);
  MemoryRegion(const ProtectionDomain& domain, asio::mutable_buffer memory, error_code& error)
      : MemoryRegion(domain, memory, Access::local, error) {}

  /// Registers memory that must not change. Any access that writes gives `invalid_argument`.
  MemoryRegion(const ProtectionDomain& domain, asio::const_buffer memory,
               Access access = Access::local_read);
  MemoryRegion(const ProtectionDomain& domain, asio::const_buffer memory, Access access,
               error_code& error);
  MemoryRegion(const ProtectionDomain& domain, asio::const_buffer memory, error_code& error)
      : MemoryRegion(domain, memory, Access::local_read, error) {}

  /// Makes a region that owns its memory, zeroed and aligned to a page.
  [[nodiscard]] static MemoryRegion allocate(const ProtectionDomain& domain, std::size_t size,
                                             Access access = Access::local);
  [[nodiscard]] static MemoryRegion allocate(const ProtectionDomain& domain, std::size_t size,
                                             Access access, error_code& error);
  [[nodiscard]] static MemoryRegion allocate(const ProtectionDomain& domain, std::size_t size,
                                             error_code& error) {
    return allocate(domain, size, Access::local, error);
  }

  /// Lets operations use GPU, dma-buf or on-demand memory that the caller registered in
  /// `domain.native_handle()`. The caller still owns `registration`, and keeps it until the region
  /// is gone.
  ///
  /// The processor never reads or writes the memory: an operation that would have to copy it fails
  /// with `error::adopted_memory`. Verbs do not tell a registration's access, so it must allow what
  /// the operations need. A registration of another domain gives `invalid_argument`, as does one
  /// whose `addr` and `length` are not mapped in this process.
  [[nodiscard]] static MemoryRegion adopt(const ProtectionDomain& domain, ibv_mr* registration);
  [[nodiscard]] static MemoryRegion adopt(const ProtectionDomain& domain, ibv_mr* registration,
                                          error_code& error);

  /// The same, where `ibv_mr::addr` is not the address that work requests use: `memory` begins at
  /// the `iova` of a dma-buf, or is a part of an implicit on-demand registration.
  [[nodiscard]] static MemoryRegion adopt(const ProtectionDomain& domain, ibv_mr* registration,
                                          asio::mutable_buffer memory);
  [[nodiscard]] static MemoryRegion adopt(const ProtectionDomain& domain, ibv_mr* registration,
                                          asio::mutable_buffer memory, error_code& error);

  MemoryRegion(MemoryRegion&& other) noexcept;
  MemoryRegion& operator=(MemoryRegion&& other) noexcept;

  /// Once this returns, no peer reaches the memory, unless it was adopted.
  ~MemoryRegion();

  /// The memory. Do not write through this if it was registered from a `const_buffer`.
  [[nodiscard]] asio::mutable_buffer buffer() const noexcept;

  /// What a peer needs to reach the memory, as far as the region's `Access` lets it.
  [[nodiscard]] RemoteBuffer remote() const noexcept;

  /// The same for a part of `buffer()`, or `error::out_of_bounds`. The key still reaches it all.
  [[nodiscard]] RemoteBuffer remote(asio::const_buffer part) const;
  [[nodiscard]] RemoteBuffer remote(asio::const_buffer part, error_code& error) const;

  /// The registration, which the caller must not deregister while the region lives. Null for a
  /// region of no bytes.
  [[nodiscard]] native_handle_type native_handle() const noexcept;

 private:
  std::unique_ptr<detail::Region> region_;
};

}  // namespace asio_rdma
