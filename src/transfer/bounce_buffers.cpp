#include "transfer/bounce_buffers.hpp"

#include <algorithm>
#include <bit>

#include "memory/ordering.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma::detail {
namespace {

constexpr std::size_t smallest_ring = 4096;
constexpr std::size_t largest_ring = 2 * BounceBuffers::ring_piece;
constexpr std::size_t temporary_budget = 2 * BounceBuffers::temporary_piece;
constexpr std::size_t alignment = 8;

}  // namespace

std::optional<BounceBuffer> BounceBuffers::borrow(std::size_t size) {
  if (size > largest_ring) return register_temporarily(size, size, access_ | bulk_ordering());

  size = (size + alignment - 1) / alignment * alignment;
  if (size > space_.capacity() || ring_ran_short_) {
    // The ring cannot move while the adapter uses it.
    if (!space_.is_unused()) return std::nullopt;
    grow_ring(size);
  }
  const std::optional<RingSpace::Part> part = space_.take(size);
  if (!part) {
    ring_ran_short_ = ring_can_grow_ && space_.capacity() < largest_ring;
    return std::nullopt;
  }
  return BounceBuffer{ring_->data() + part->offset, ring_->local_key(),
                      static_cast<std::uint32_t>(part->charge), nullptr};
}

void BounceBuffers::grow_ring(std::size_t needed) {
  const verbs::Observing scope = tracer_->observe();
  const std::size_t least = std::max(std::bit_ceil(needed), smallest_ring);
  const std::size_t wish = std::min(std::max(least, 4 * space_.capacity()), largest_ring);
  const auto replace_ring = [&](std::size_t capacity) {
    // The old one goes first, to make room under the locked-memory limit.
    ring_.reset();
    space_ = RingSpace();
    ring_ = std::make_unique<Region>(domain_, capacity, access_ | bulk_ordering());
    space_ = RingSpace(capacity);
  };
  ring_ran_short_ = false;
  try {
    replace_ring(wish);
  } catch (const verbs::Failure&) {
    if (wish == least) throw;
    ring_can_grow_ = false;
    replace_ring(least);
  }
}

std::optional<BounceBuffer> BounceBuffers::expose(asio::mutable_buffer memory) {
  return register_temporarily(memory, memory.size(), access_);
}

template <class MemoryOrSize>
std::optional<BounceBuffer> BounceBuffers::register_temporarily(MemoryOrSize memory,
                                                                std::size_t size, unsigned access) {
  if (temporary_bytes_ != 0 && temporary_bytes_ + size > temporary_budget) return std::nullopt;
  const verbs::Observing scope = tracer_->observe();
  try {
    auto region = std::make_unique<Region>(domain_, memory, access);
    temporary_bytes_ += size;
    return BounceBuffer{region->data(), region->local_key(), 0, std::move(region)};
  } catch (const verbs::Failure& failure) {
    if (temporary_bytes_ != 0 && failure.code() == error::locked_memory_limit) return std::nullopt;
    throw;
  }
}

void BounceBuffers::give_back(BounceBuffer& bounce) noexcept {
  space_.give_back(bounce.ring_charge);
  if (bounce.temporary) deregister(bounce);
  bounce = {};
}

[[gnu::noinline]] void BounceBuffers::deregister(BounceBuffer& bounce) noexcept {
  temporary_bytes_ -= bounce.temporary->memory().size();
  const verbs::Observing scope = tracer_->observe();
  bounce.temporary.reset();
}

}  // namespace asio_rdma::detail
