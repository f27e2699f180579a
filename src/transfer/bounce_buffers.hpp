#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "engine/tracer.hpp"
#include "memory/region.hpp"
#include "transfer/ring_space.hpp"

namespace asio_rdma::detail {

/// Registered memory that one work request holds until it completes.
struct BounceBuffer {
  std::byte* data = nullptr;
  std::uint32_t lkey = 0;
  std::uint32_t ring_charge = 0;
  /// Set if the memory was registered for this work request alone.
  std::unique_ptr<Region> temporary;
};

/// Where a connection puts bytes that lie in no region. Nothing is pinned until it is needed.
///
/// Buffers come back in the order they were taken. "Nothing" from either function means: try again
/// when a buffer has come back. Both throw a `Failure` if waiting would not help.
class BounceBuffers {
 public:
  /// A request of up to this size comes from the ring, and leaves room for a second.
  static constexpr std::size_t ring_piece = std::size_t{64} << 10;
  static constexpr std::size_t temporary_piece = std::size_t{512} << 10;

  /// `access` is a set of `ibv_access_flags`. `tracer` hears of each registration.
  BounceBuffers(std::shared_ptr<Domain> domain, unsigned access, Tracer& tracer) noexcept
      : domain_(std::move(domain)), tracer_(&tracer), access_(access) {}

  /// Memory of the library's, aligned to 8.
  std::optional<BounceBuffer> borrow(std::size_t size);

  /// Registers the caller's memory for the peer to write to, as the target of a READ on iWARP must
  /// be. Doing so for one request exposes nothing but those bytes, and only while they are awaited.
  std::optional<BounceBuffer> expose(asio::mutable_buffer memory);

  void give_back(BounceBuffer& bounce) noexcept;

  [[nodiscard]] std::size_t pinned_bytes() const noexcept {
    return temporary_bytes_ + (ring_ ? ring_->pinned_bytes() : 0);
  }

 private:
  void deregister(BounceBuffer& bounce) noexcept;
  void grow_ring(std::size_t needed);
  template <class MemoryOrSize>
  std::optional<BounceBuffer> register_temporarily(MemoryOrSize memory, std::size_t size,
                                                   unsigned access);

  std::shared_ptr<Domain> domain_;
  Tracer* tracer_;
  std::unique_ptr<Region> ring_;
  RingSpace space_;
  unsigned access_;
  bool ring_ran_short_ = false;
  bool ring_can_grow_ = true;
  std::size_t temporary_bytes_ = 0;
};

}  // namespace asio_rdma::detail
