#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <boost/asio/recycling_allocator.hpp>
#include <concepts>
#include <cstddef>
#include <memory>

namespace asio_rdma::detail {

/// A cache for each thread. Asio's own keeps two blocks, so a deep pipeline would reach `malloc`.
void* allocate_node(std::size_t size);
void free_node(void* node, std::size_t size) noexcept;

/// Memory for an operation: from the handler's allocator if it has one, otherwise from the cache.
template <class Allocator, std::size_t Alignment>
class NodeAllocator {
 public:
  static void* allocate(const Allocator& allocator, std::size_t size) {
    if constexpr (use_cache) {
      return allocate_node(size);
    } else {
      Rebound rebound(allocator);
      return std::allocator_traits<Rebound>::allocate(rebound, units(size));
    }
  }

  static void deallocate(const Allocator& allocator, void* node, std::size_t size) noexcept {
    if constexpr (use_cache) {
      free_node(node, size);
    } else {
      Rebound rebound(allocator);
      std::allocator_traits<Rebound>::deallocate(rebound, static_cast<Unit*>(node), units(size));
    }
  }

 private:
  struct alignas(Alignment) Unit {};
  using Rebound = typename std::allocator_traits<Allocator>::template rebind_alloc<Unit>;

  static constexpr bool use_cache = Alignment <= alignof(std::max_align_t) &&
                                    (std::same_as<Allocator, std::allocator<void>> ||
                                     std::same_as<Allocator, asio::recycling_allocator<void>>);

  static std::size_t units(std::size_t size) noexcept {
    return (size + sizeof(Unit) - 1) / sizeof(Unit);
  }
};

}  // namespace asio_rdma::detail
