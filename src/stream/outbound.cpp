#include "stream/outbound.hpp"

#include <algorithm>

namespace asio_rdma::detail::rsocket {
namespace {

constexpr int most_credits_held_back = 8;

using SlotWords = std::array<std::uint64_t, Piece::wire_size / sizeof(std::uint64_t)>;

/// On iWARP the next announcement may be landing just now. One that never settles counts as none.
Piece read_slot(const volatile std::uint64_t* slot) noexcept {
  SlotWords earlier{slot[0], slot[1]};
  for (int attempt = 0; attempt < 100; ++attempt) {
    const SlotWords words{slot[0], slot[1]};
    if (words == earlier) return decode_piece(std::as_bytes(std::span(words)), std::endian::native);
    earlier = words;
  }
  return {};
}

}  // namespace

Outbound::Outbound(std::span<std::byte> buffer, std::span<std::byte, table_size> table,
                   const Hello& peer) noexcept
    : buffer_(buffer),
      table_(table),
      pieces_{peer.first_piece},
      window_(peer.credits),
      // Never more than half, since the peer grants again only after half.
      credits_held_back_(
          static_cast<std::uint16_t>(std::min(most_credits_held_back, peer.credits / 2))),
      limit_(peer.credits) {}

std::span<std::byte> Outbound::writable() const noexcept {
  const std::size_t used = in_flight_ + unsent_;
  const std::size_t start = wrap(oldest_ + used);
  if (!can_merge_ && (planned_ - released_ == max_writes || !has_credit())) return {};
  const std::size_t most = largest_write - (can_merge_ ? last_write().bytes.size() : 0);
  return buffer_.subspan(start, std::min({buffer_.size() - used, buffer_.size() - start, most,
                                          std::size_t{pieces_[current_slot_].size}}));
}

void Outbound::commit(std::size_t size) noexcept {
  if (size == 0) return;
  const std::size_t start = wrap(oldest_ + in_flight_ + unsent_);
  const bool ends_piece = size == pieces_[current_slot_].size;
  const Piece space = use_piece(size);
  if (!can_merge_) {
    ++sent_;
    writes_[planned_++ % writes_.size()] = {buffer_.subspan(start, 0), space.address, space.key};
  }
  std::span<const std::byte>& bytes = writes_[(planned_ - 1) % writes_.size()].bytes;
  bytes = {bytes.data(), bytes.size() + size};
  unsent_ += size;
  can_merge_ = !ends_piece && start + size != buffer_.size() && bytes.size() != largest_write;
}

void Outbound::on_credit(std::uint16_t limit) {
  const auto granted = static_cast<std::uint16_t>(limit - sent_);
  if (granted < credits() || granted > window_) {
    throw Violation("it moved the credit limit from " + std::to_string(limit_) + " to " +
                    std::to_string(limit) + ", backwards or beyond its window");
  }
  limit_ = limit;
}

void Outbound::read_table(bool certain) {
  auto* const slot =
      reinterpret_cast<volatile std::uint64_t*>(&table_[next_announced_slot_ * Piece::wire_size]);
  const Piece piece = read_slot(slot);
  if (piece.size == 0 && !certain) return;
  // Now, since the write that uses this piece up lets the peer fill the slot again.
  slot[0] = 0;
  slot[1] = 0;
  check(piece);
  if (pieces_[next_announced_slot_].size != 0) throw Violation("it refilled a slot that is in use");
  pieces_[next_announced_slot_] = piece;
  next_announced_slot_ = (next_announced_slot_ + 1) % slots;
}

Outbound::Write Outbound::take_write() noexcept {
  const Write& write = writes_[posted_++ % writes_.size()];
  if (posted_ == planned_) can_merge_ = false;
  unsent_ -= write.bytes.size();
  in_flight_ += write.bytes.size();
  return write;
}

std::optional<Piece> Outbound::take_space(std::size_t size) noexcept {
  if (size == 0 || size > pieces_[current_slot_].size || !has_credit()) return std::nullopt;
  ++sent_;
  return use_piece(size);
}

Piece Outbound::use_piece(std::size_t size) noexcept {
  Piece& piece = pieces_[current_slot_];
  const Piece space{piece.address, piece.key, static_cast<std::uint32_t>(size)};
  piece.address += size;
  piece.size -= space.size;
  if (piece.size == 0) current_slot_ = (current_slot_ + 1) % slots;
  return space;
}

void Outbound::release_write() noexcept {
  const std::size_t size = writes_[released_++ % writes_.size()].bytes.size();
  in_flight_ -= size;
  // Starting over keeps the next write in one part, and in the cache.
  oldest_ = in_flight_ + unsent_ == 0 ? 0 : wrap(oldest_ + size);
}

}  // namespace asio_rdma::detail::rsocket
