#pragma once

#include <array>
#include <vector>

#include "connection/reliable_connection.hpp"
#include "message/message_memory.hpp"
#include "transfer/ring_space.hpp"

namespace asio_rdma::detail {

/// Builds a message socket's work requests, and posts several with one call.
///
/// It asks for few completions: for bytes in place, and otherwise only as often as it takes to keep
/// the send queue and the bounce buffer from filling with work requests that nothing would retire.
class SendChain {
 public:
  SendChain(ReliableConnection& connection, const MessageMemory& memory);

  /// Adds a SEND, or with a `target` a WRITE: of `size` bytes that the caller fills before its next
  /// call, and then `tail`. Null if there is no room.
  [[gnu::always_inline]] std::byte* add(std::size_t size, const messages::Target* target,
                                        const messages::InPlace* tail) noexcept {
    if (sends_.free_slots() == 0 || !connection_.can_post()) return nullptr;
    if (length_ == works_.size()) post(false);
    const bool is_inline = tail == nullptr && size <= max_inline_size_;
    std::byte* const bytes =
        is_inline || size == 0 ? cells_ + length_ * MessageMemory::cell_size : take_from_ring(size);
    if (bytes == nullptr) return nullptr;

    ibv_sge* entry = entries_[length_].data();
    ibv_send_wr& work = works_[length_++];
    if (size != 0) *entry++ = entry_for({bytes, size}, key_);
    if (tail != nullptr) *entry++ = entry_for(tail->bytes, tail->key);
    if (tail != nullptr && size == 0 && needs_second_entry(tail->bytes)) *entry++ = {};
    work.num_sge = static_cast<int>(entry - work.sg_list);
    work.opcode = target != nullptr ? IBV_WR_RDMA_WRITE : IBV_WR_SEND;
    if (target != nullptr) work.wr.rdma = {target->address, target->key};
    work.send_flags = is_inline ? IBV_SEND_INLINE : 0;
    const bool is_signalled = tail != nullptr || sends_.unsignalled() >= most_unsignalled_ ||
                              unsignalled_bytes_ >= ring_.size() / 4;
    if (is_signalled) unsignalled_bytes_ = 0;
    sends_.enlist(work, is_signalled);
    return bytes;
  }

  [[nodiscard]] bool empty() const noexcept { return length_ == 0; }
  /// Not for an empty chain.
  void post(bool signal_last) noexcept {
    ibv_send_wr& last = works_[std::exchange(length_, 0) - 1];
    if (signal_last) {
      sends_.signal_last(last);
      unsignalled_bytes_ = 0;
    }
    ibv_send_wr* const next = std::exchange(last.next, nullptr);
    connection_.post_with([&] { sends_.post(works_[0]); });
    last.next = next;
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
    const verbs::Behaviour& behaviour = connection_.behaviour();
    return bytes.size() <= behaviour.longest_garbled_payload ||
           (behaviour.lone_entry_is_read_by_address && AdoptedMemory::overlaps(bytes));
  }
  std::byte* take_from_ring(std::size_t size) noexcept;

  ReliableConnection& connection_;
  SendQueue& sends_;
  std::byte* cells_;
  std::span<std::byte> ring_;
  std::uint32_t key_;
  std::size_t max_inline_size_;
  std::uint64_t most_unsignalled_;

  std::size_t length_ = 0;
  std::array<ibv_send_wr, MessageMemory::cell_count> works_{};
  std::array<std::array<ibv_sge, 2>, MessageMemory::cell_count> entries_{};

  RingSpace space_;
  std::size_t unsignalled_bytes_ = 0;
  /// A ring, with a place for each slot of the send queue.
  std::vector<Lease> leases_;
  std::size_t first_lease_ = 0;
  std::size_t end_of_leases_ = 0;
};

}  // namespace asio_rdma::detail
