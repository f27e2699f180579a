#pragma once

#include <array>
#include <vector>

#include "connection/reliable_connection.hpp"
#include "memory/adopted_memory.hpp"
#include "message/link.hpp"
#include "transfer/ring_space.hpp"

namespace asio_rdma::detail {

/// Gives a message socket's work requests their memory, and has the send queue hold them.
class FrameBuffers {
 public:
  static constexpr std::size_t largest_cell = 256;

  /// Room for the work requests of one post, without which `add` finds none. It lies on the stack,
  /// so that an idle socket does not pay for it.
  class Chain {
   public:
    explicit Chain(FrameBuffers& frames) noexcept : frames_(frames) {
      frames_.chain_ = this;
      frames_.sends_.use_chain(requests_);
    }
    Chain(const Chain&) = delete;
    Chain& operator=(const Chain&) = delete;
    ~Chain() {
      frames_.chain_ = nullptr;
      frames_.sends_.use_chain({});
    }

   private:
    friend FrameBuffers;
    static constexpr std::size_t length = 16;

    FrameBuffers& frames_;
    std::array<ibv_send_wr, length> requests_;
    std::array<std::array<ibv_sge, 2>, length> entries_;
    /// In these the inline frames wait for the post.
    std::array<std::array<std::byte, largest_cell>, length> cells_;
  };

  /// Other frames are copied to `ring`.
  FrameBuffers(const ReliableConnection& connection, std::span<std::byte> ring, std::uint32_t key);

  /// Only while `has_left_previous_ring()`.
  void use_ring(std::span<std::byte> ring, std::uint32_t key) noexcept;
  [[nodiscard]] bool uses(std::span<const std::byte> ring) const noexcept {
    return ring.data() == ring_.data();
  }
  [[nodiscard]] bool has_left_previous_ring() const noexcept {
    return sends_.retired() >= end_of_previous_ring_;
  }
  [[nodiscard]] bool is_inline(std::size_t size) const noexcept { return size <= max_inline_size_; }
  /// The most payload that one call of `add` may ask for.
  [[nodiscard]] std::size_t largest_copy() const noexcept {
    return ring_.size() / 4 - sizeof(messages::Header);
  }
  [[nodiscard]] std::uint64_t bytes_through_rings() const noexcept { return bytes_through_rings_; }

  /// Adds a SEND, or with a `target` a WRITE: of `size` bytes that the caller fills before its next
  /// call, and then `tail`. Null if there is no room.
  std::byte* add(std::size_t size, const messages::Target* target,
                 const messages::InPlace* tail) noexcept {
    if (sends_.held() == Chain::length) sends_.post_held(false);
    ibv_send_wr* const work = sends_.draft();
    if (work == nullptr || sends_.has_stopped()) return nullptr;
    const bool is_inline = tail == nullptr && this->is_inline(size);
    std::byte* const bytes =
        is_inline || size == 0 ? chain_->cells_[sends_.held()].data() : take_from_ring(size);
    if (bytes == nullptr) return nullptr;

    work->next = work + 1;
    ibv_sge* entry = work->sg_list = chain_->entries_[sends_.held()].data();
    if (size != 0) *entry++ = entry_for({bytes, size}, key_);
    if (tail != nullptr) *entry++ = entry_for(tail->bytes, tail->key);
    if (tail != nullptr && size == 0 && needs_second_entry(tail->bytes)) *entry++ = {};
    work->num_sge = static_cast<int>(entry - work->sg_list);
    work->opcode = target != nullptr ? IBV_WR_RDMA_WRITE : IBV_WR_SEND;
    if (target != nullptr) work->wr.rdma = {target->address, target->key};
    work->send_flags = is_inline ? IBV_SEND_INLINE : 0;
    // Only a completion frees the bytes in place, or a part of the ring.
    const bool wants_completion = tail != nullptr || unsignalled_bytes_ >= ring_.size() / 4;
    if (wants_completion) unsignalled_bytes_ = 0;
    sends_.hold(wants_completion);
    return bytes;
  }

 private:
  /// A part of the ring, which is free once `mark` work requests have retired.
  struct Lease {
    std::uint64_t mark;
    std::size_t charge;
  };

  static ibv_sge entry_for(asio::const_buffer bytes, std::uint32_t key) noexcept {
    return {reinterpret_cast<std::uintptr_t>(bytes.data()),
            static_cast<std::uint32_t>(bytes.size()), key};
  }
  /// An empty second entry keeps Soft-iWARP off its short cut for a lone one, which would touch
  /// adopted memory, and may garble a few bytes across a page boundary.
  [[nodiscard]] bool needs_second_entry(asio::const_buffer bytes) const noexcept {
    return bytes.size() <= behaviour_.longest_garbled_payload ||
           (behaviour_.lone_entry_is_read_by_address && AdoptedMemory::overlaps(bytes));
  }
  std::byte* take_from_ring(std::size_t size) noexcept;

  const verbs::Behaviour& behaviour_;
  SendQueue& sends_;
  std::size_t max_inline_size_;
  Chain* chain_ = nullptr;
  std::span<std::byte> ring_;
  std::uint32_t key_;

  RingSpace space_;
  std::size_t unsignalled_bytes_ = 0;
  /// A ring, with a place for each slot of the send queue.
  std::vector<Lease> leases_;
  std::size_t first_lease_ = 0;
  std::size_t end_of_leases_ = 0;
  std::uint64_t end_of_previous_ring_ = 0;
  std::uint64_t bytes_through_rings_ = 0;
};

}  // namespace asio_rdma::detail
