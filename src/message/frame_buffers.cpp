#include "message/frame_buffers.hpp"

namespace asio_rdma::detail {

FrameBuffers::FrameBuffers(const ReliableConnection& connection, std::span<std::byte> ring,
                           std::uint32_t key)
    : behaviour_(connection.behaviour()),
      sends_(connection.sends()),
      max_inline_size_(std::min(connection.limits().max_inline_size, largest_cell)),
      ring_(ring),
      key_(key),
      space_(ring_.size()),
      leases_(connection.limits().send_depth) {}

void FrameBuffers::use_ring(std::span<std::byte> ring, std::uint32_t key) noexcept {
  ring_ = ring;
  key_ = key;
  space_ = RingSpace(ring.size());
  unsignalled_bytes_ = 0;
  first_lease_ = end_of_leases_;
  end_of_previous_ring_ = sends_.enlisted();
}

// Less than a quarter of the ring stays unsignalled, and a frame takes at most a quarter. So once
// the signalled work requests have retired, there is room.
[[gnu::noinline]] std::byte* FrameBuffers::take_from_ring(std::size_t size) noexcept {
  for (; first_lease_ != end_of_leases_; ++first_lease_) {
    const Lease& lease = leases_[first_lease_ % leases_.size()];
    if (lease.mark > sends_.retired()) break;
    space_.give_back(lease.charge);
  }
  const std::optional<RingSpace::Part> part = space_.take(size);
  if (!part) return nullptr;
  leases_[end_of_leases_++ % leases_.size()] = {sends_.enlisted() + 1, part->charge};
  unsignalled_bytes_ += part->charge;
  bytes_through_rings_ += size;
  return ring_.data() + part->offset;
}

}  // namespace asio_rdma::detail
