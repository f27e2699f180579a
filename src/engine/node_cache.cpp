#include <asio_rdma/detail/node_allocator.hpp>

namespace asio_rdma::detail {
namespace {

#if defined(__SANITIZE_ADDRESS__)
// A cache would hide the use of a freed node.
constexpr std::size_t max_cached_bytes = 0;
#else
// Nodes may be made on one thread and freed on another, so a cache must not grow without end.
constexpr std::size_t max_cached_bytes = std::size_t{4} << 20;
#endif

class CacheLifetime {
 public:
  CacheLifetime() noexcept { node_cache.room = max_cached_bytes; }
  CacheLifetime(const CacheLifetime&) = delete;
  CacheLifetime& operator=(const CacheLifetime&) = delete;

  ~CacheLifetime() {
    node_cache.room = 0;
    for (NodeCache::Free*& list : node_cache.lists) {
      while (list != nullptr) ::operator delete(std::exchange(list, list->next));
    }
  }
};

}  // namespace

constinit thread_local NodeCache node_cache{};

void* allocate_fresh_node(std::size_t size) {
  thread_local const CacheLifetime lifetime;
  return ::operator new(size);
}

}  // namespace asio_rdma::detail
