#include <array>
#include <asio_rdma/detail/node_allocator.hpp>
#include <new>
#include <utility>

namespace asio_rdma::detail {
namespace {

constexpr std::size_t granule = 64;
constexpr std::size_t size_classes = 24;
// Nodes may be made on one thread and freed on another, so a cache must not grow without end.
constexpr std::size_t max_cached_bytes = std::size_t{4} << 20;

#if defined(__SANITIZE_ADDRESS__)
// A cache would hide the use of a freed node.
constexpr bool caching = false;
#else
constexpr bool caching = true;
#endif

struct FreeNode {
  FreeNode* next;
};

/// Trivial, so that using it needs no check for its construction.
struct Cache {
  std::array<FreeNode*, size_classes> lists;
  /// Bytes that it may still take: 0 before the thread's first node, and after its end.
  std::size_t room;
};

constinit thread_local Cache cache{};

class CacheLifetime {
 public:
  CacheLifetime() noexcept { cache.room = caching ? max_cached_bytes : 0; }
  CacheLifetime(const CacheLifetime&) = delete;
  CacheLifetime& operator=(const CacheLifetime&) = delete;

  ~CacheLifetime() {
    cache.room = 0;
    for (FreeNode*& list : cache.lists) {
      while (list != nullptr) ::operator delete(std::exchange(list, list->next));
    }
  }
};

std::size_t class_of(std::size_t size) noexcept { return (size - 1) / granule; }

std::size_t size_of(std::size_t size_class) noexcept { return (size_class + 1) * granule; }

[[gnu::noinline]] void* allocate_fresh(std::size_t size) {
  thread_local const CacheLifetime lifetime;
  return ::operator new(size);
}

}  // namespace

void* allocate_node(std::size_t size) {
  const std::size_t size_class = class_of(size);
  if (size_class >= size_classes || cache.lists[size_class] == nullptr) {
    return allocate_fresh(size_of(size_class));
  }
  cache.room += size_of(size_class);
  FreeNode*& list = cache.lists[size_class];
  return std::exchange(list, list->next);
}

void free_node(void* node, std::size_t size) noexcept {
  const std::size_t size_class = class_of(size);
  if (size_class >= size_classes || cache.room < size_of(size_class)) {
    ::operator delete(node);
    return;
  }
  cache.room -= size_of(size_class);
  cache.lists[size_class] = ::new (node) FreeNode{cache.lists[size_class]};
}

}  // namespace asio_rdma::detail
