#include <algorithm>
#include <asio_rdma/registered_heap.hpp>
#include <mutex>
#include <optional>

#include "memory/domain.hpp"
#include "memory/slabs.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma {
namespace {

constexpr std::size_t largest_pooled_block = 1024;

// A pool keeps its chunks for blocks of one size, so a chunk may take only a little of the limit.
std::pmr::pool_options pool_options_for(std::size_t limit) noexcept {
  return {std::clamp<std::size_t>(limit / 64 / largest_pooled_block, 4, 1024),
          largest_pooled_block};
}

// The pool resource keeps its own pointers among the blocks, where a peer must not reach them.
bool may_use_pool(Access access) noexcept {
  const Access remote = Access::remote_read | Access::remote_write | Access::remote_atomic;
  return (static_cast<unsigned>(access) & static_cast<unsigned>(remote)) == 0;
}

// Not every standard library aligns a pool's block whose size is no multiple of the alignment.
std::size_t block_size_for(std::size_t size, std::size_t alignment) noexcept {
  return (std::max<std::size_t>(size, 1) + alignment - 1) & -alignment;
}

}  // namespace

// One lock for all, and not synchronized_pool_resource: that one gives each thread chunks of its
// own, which the others lack at the limit.
struct RegisteredHeap::State {
  State(const ProtectionDomain& domain, std::size_t limit, Access access)
      : slabs(domain, limit, access),
        pool_options(pool_options_for(limit)),
        uses_pool(may_use_pool(access)) {}

  [[nodiscard]] bool is_pooled(std::size_t size, std::size_t alignment) const noexcept {
    return uses_pool && std::max(size, alignment) <= largest_pooled_block;
  }

  void* allocate(std::size_t size, std::size_t alignment) {
    if (!is_pooled(size, alignment)) return slabs.allocate(size, alignment);
    if (!pool) pool.emplace(pool_options, &slabs);
    void* block = pool->allocate(block_size_for(size, alignment), alignment);
    ++pooled_blocks;
    return block;
  }

  std::mutex mutex;
  detail::Slabs slabs;
  std::pmr::pool_options pool_options;
  /// Made when it is needed, since its constructor takes memory from the slabs.
  std::optional<std::pmr::unsynchronized_pool_resource> pool;
  bool uses_pool;
  std::size_t pooled_blocks = 0;
};

RegisteredHeap::RegisteredHeap(const ProtectionDomain& domain, std::size_t limit, Access access)
    : state_(
          std::make_unique<State>(detail::to_public(detail::from_public(domain)), limit, access)) {}

RegisteredHeap::~RegisteredHeap() = default;

std::size_t RegisteredHeap::pinned_bytes() const noexcept {
  const std::lock_guard lock(state_->mutex);
  return state_->slabs.pinned_bytes();
}

RemoteBuffer RegisteredHeap::remote(asio::const_buffer part) const {
  const std::lock_guard lock(state_->mutex);
  return state_->slabs.region_at(part.data()).remote(part);
}

RemoteBuffer RegisteredHeap::remote(asio::const_buffer part, error_code& error) const {
  return verbs::capture(error, [&] { return remote(part); });
}

void* RegisteredHeap::do_allocate(std::size_t size, std::size_t alignment) {
  const std::lock_guard lock(state_->mutex);
  try {
    return state_->allocate(size, alignment);
  } catch (const std::bad_alloc&) {
    if (state_->pooled_blocks != 0) throw;
  }
  // The pool gives its chunks back only all at once.
  state_->pool.reset();
  return state_->allocate(size, alignment);
}

void RegisteredHeap::do_deallocate(void* address, std::size_t size, std::size_t alignment) {
  const std::lock_guard lock(state_->mutex);
  if (!state_->is_pooled(size, alignment))
    return state_->slabs.deallocate(address, size, alignment);
  state_->pool->deallocate(address, block_size_for(size, alignment), alignment);
  --state_->pooled_blocks;
}

bool RegisteredHeap::do_is_equal(const memory_resource& other) const noexcept {
  return this == &other;
}

}  // namespace asio_rdma
