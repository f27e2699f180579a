#include "stream/outbound.hpp"

#include <algorithm>
#include <utility>

namespace asio_rdma::detail::rsocket {
namespace {

// librdmacm takes in nothing while it can send. Meanwhile each of its writes may fill a small
// piece, and so cost it a receive for our next announcement: as many as we grant credits, and a few
// more.
constexpr int most_credits_held_back = 56;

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
      slots_(peer.is_ours ? our_slots : slots),
      pieces_{peer.first_piece},
      window_(peer.credits),
      // Never more than half, since the peer grants again only after half.
      credits_held_back_(static_cast<std::uint16_t>(
          peer.is_ours ? 0 : std::min(most_credits_held_back, peer.credits / 2))),
      limit_(peer.credits) {}

std::span<std::byte> Outbound::writable() const noexcept {
  const std::size_t used = in_flight_ + unsent_;
  const std::size_t start = wrap(oldest_ + used);
  if (!can_merge_ && (planned_ - released_ == max_writes || !has_credit())) return {};
  const std::size_t most = largest_write - (can_merge_ ? last_write().bytes.size() : 0);
  return buffer_.subspan(start, std::min({buffer_.size() - used, buffer_.size() - start, most,
                                          std::size_t{current().size}}));
}

void Outbound::commit(std::size_t size) noexcept {
  if (size == 0) return;
  const std::size_t start = wrap(oldest_ + in_flight_ + unsent_);
  const bool ends_piece = size == current().size;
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
      reinterpret_cast<volatile std::uint64_t*>(&table_[announced_ % slots_ * Piece::wire_size]);
  const Piece piece = read_slot(slot);
  if (piece.size == 0 && !certain) return;
  // Now, since the write that uses this piece up lets the peer fill the slot again.
  slot[0] = 0;
  slot[1] = 0;
  check(piece);
  if (announced_ - current_ == slots_) throw Violation("it refilled a slot that is in use");
  pieces_[announced_++ % our_slots] = piece;
}

// The pieces are dropped later, since bytes for them may be being copied just now.
void Outbound::on_reclaim(std::uint8_t first_kept) {
  const auto kept = static_cast<std::uint8_t>(announced_ - first_kept);
  if (kept > std::min<std::uint64_t>(announced_, 127) || std::exchange(owes_pieces_, true)) {
    throw Violation("it reclaimed pieces that it had not announced");
  }
  first_kept_ = announced_ - kept;
}

void Outbound::return_pieces() noexcept {
  for (; current_ < first_kept_; ++current_) pieces_[current_ % our_slots] = {};
  owes_pieces_ = false;
}

Outbound::Write Outbound::take_write() noexcept {
  const Write& write = writes_[posted_++ % writes_.size()];
  if (posted_ == planned_) can_merge_ = false;
  unsent_ -= write.bytes.size();
  in_flight_ += write.bytes.size();
  return write;
}

std::optional<Piece> Outbound::take_space(std::size_t size) noexcept {
  if (size == 0 || size > current().size || !has_credit()) return std::nullopt;
  ++sent_;
  return use_piece(size);
}

Piece Outbound::use_piece(std::size_t size) noexcept {
  Piece& piece = pieces_[current_ % our_slots];
  const Piece space{piece.address, piece.key, static_cast<std::uint32_t>(size)};
  piece.address += size;
  piece.size -= space.size;
  if (piece.size == 0) ++current_;
  return space;
}

void Outbound::release_write() noexcept {
  const std::size_t size = writes_[released_++ % writes_.size()].bytes.size();
  in_flight_ -= size;
  // Starting over keeps the next write in one part, and in the cache.
  oldest_ = in_flight_ + unsent_ == 0 ? 0 : wrap(oldest_ + size);
}

}  // namespace asio_rdma::detail::rsocket
