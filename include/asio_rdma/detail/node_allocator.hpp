#pragma once

#include <array>
#include <asio_rdma/detail/asio.hpp>
#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace asio_rdma::detail {

/// A cache for each thread. Asio's own keeps two blocks, so a deep pipeline would reach `malloc`.
/// It is trivial, so that using it needs no check for its construction.
struct NodeCache {
  struct Free {
    Free* next;
  };

  static constexpr std::size_t granule = 64;
  static constexpr std::size_t largest = 24 * granule;
  static constexpr std::size_t rounded(std::size_t size) noexcept {
    return (size + granule - 1) / granule * granule;
  }

  /// By size, in granules.
  std::array<Free*, largest / granule + 1> lists;
  /// Bytes that it may still take: 0 before the thread's first node, and after its end.
  std::size_t room;
};

extern constinit thread_local NodeCache node_cache;

void* allocate_fresh_node(std::size_t size);

[[gnu::always_inline]] inline void* allocate_node(std::size_t size) {
  size = NodeCache::rounded(size);
  if (size > NodeCache::largest || node_cache.lists[size / NodeCache::granule] == nullptr) {
    return allocate_fresh_node(size);
  }
  node_cache.room += size;
  NodeCache::Free*& list = node_cache.lists[size / NodeCache::granule];
  return std::exchange(list, list->next);
}

[[gnu::always_inline]] inline void free_node(void* node, std::size_t size) noexcept {
  size = NodeCache::rounded(size);
  if (size > NodeCache::largest || node_cache.room < size) return ::operator delete(node);
  node_cache.room -= size;
  NodeCache::Free*& list = node_cache.lists[size / NodeCache::granule];
  list = ::new (node) NodeCache::Free{list};
}

/// Memory for an operation: from the handler's allocator if it has one, otherwise from the cache.
template <class Allocator, std::size_t Alignment>
class NodeAllocator {
 public:
  [[gnu::always_inline]] static void* allocate(const Allocator& allocator, std::size_t size) {
    if constexpr (use_cache) {
      return allocate_node(size);
    } else {
      Rebound rebound(allocator);
      return std::allocator_traits<Rebound>::allocate(rebound, units(size));
    }
  }

  [[gnu::always_inline]] static void deallocate(const Allocator& allocator, void* node,
                                                std::size_t size) noexcept {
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
