#pragma once

#include <asio_rdma/memory_region.hpp>
#include <map>
#include <memory_resource>

#include "memory/slab_space.hpp"

namespace asio_rdma::detail {

/// Memory from regions that are registered as they are needed, up to a limit. Not thread-safe.
class Slabs final : public std::pmr::memory_resource {
 public:
  Slabs(ProtectionDomain domain, std::size_t limit, Access access);

  [[nodiscard]] std::size_t pinned_bytes() const noexcept { return pinned_; }

  /// The only region in which `address` can lie. An empty one if there is none.
  [[nodiscard]] const MemoryRegion& region_at(const void* address) const noexcept;

 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override;
  void do_deallocate(void* address, std::size_t size, std::size_t alignment) noexcept override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  /// Adds a slab of at least `size` bytes.
  void grow(std::size_t size);
  void add_slab(std::size_t size);
  void release_unused() noexcept;
  [[noreturn]] void fail_at_limit(std::size_t size) const;

  ProtectionDomain domain_;
  std::size_t limit_;
  Access access_;
  std::size_t pinned_ = 0;
  std::map<std::uintptr_t, MemoryRegion> regions_;
  MemoryRegion no_region_;
  SlabSpace space_;
};

}  // namespace asio_rdma::detail
