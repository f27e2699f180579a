#include "stream/inbound.hpp"

#include <algorithm>
#include <utility>

namespace asio_rdma::detail::rsocket {
namespace {

// librdmacm's sender has two slots.
constexpr std::uint64_t max_open_pieces = 2;

}  // namespace

// A peer that is not ours may leave half of the credits unused.
Inbound::Inbound(const Ring& home, std::uint16_t window, bool peer_is_ours) noexcept
    : home_(home),
      ring_(home),
      capacity_(home.bytes.size()),
      peer_is_ours_(peer_is_ours),
      pieces_{Span{home.bytes.data(), static_cast<std::uint32_t>(home.bytes.size() / 2)}},
      window_(window),
      worth_a_grant_(static_cast<std::uint16_t>(peer_is_ours ? window * 3 / 4 : window / 2)) {
  plan();
}

void Inbound::set_capacity(std::size_t bytes) noexcept {
  capacity_ = std::max(bytes, home_.bytes.size());
  may_cut_piece_ = true;
  plan();
}

[[gnu::noinline]] void Inbound::refuse_data(std::uint32_t size, std::uint32_t left) {
  if (size != 0 && size <= left) throw Violation("it sent data without a credit");
  throw Violation("it reported " + std::to_string(size) + " bytes where " + std::to_string(left) +
                  " were left of the piece");
}

void Inbound::on_returned() {
  if (has_ended_) return;
  if (std::exchange(reclaim_, Reclaim::none) != Reclaim::asked) {
    throw Violation("it returned pieces that were not reclaimed");
  }
  end_pieces_before(first_kept_);
}

void Inbound::on_shutdown() noexcept {
  has_ended_ = true;
  reclaim_ = Reclaim::none;
  end_pieces_before(announced_);
}

[[gnu::noinline]] void Inbound::end_pieces_before(std::uint64_t end) noexcept {
  for (; filling_ < end; ++filling_) at(filling_).size = at(filling_).arrived;
  plan();
}

[[gnu::noinline]] void Inbound::consume_spilled(std::size_t size) noexcept {
  if ((spill_offset_ += size) != spilled_.front().size()) return;
  spilled_.pop_front();
  spill_offset_ = 0;
  plan();
}

std::size_t Inbound::peek(std::size_t skipped, std::span<std::byte> into) const noexcept {
  const std::size_t room = into.size();
  const auto add = [&](std::span<const std::byte> bytes) {
    const std::size_t passed = std::min(skipped, bytes.size());
    const std::size_t size = std::min(bytes.size() - passed, into.size());
    std::copy_n(bytes.data() + passed, size, into.data());
    skipped -= passed;
    into = into.subspan(size);
  };
  skipped += spill_offset_;
  for (const std::vector<std::byte>& bytes : spilled_) add(bytes);
  for (std::uint64_t number = first_; number != announced_; ++number) {
    add(std::span(at(number).data, at(number).arrived).subspan(number == first_ ? offset_ : 0));
  }
  return room - into.size();
}

[[gnu::noinline]] void Inbound::drop_all() noexcept {
  dropped_.splice(dropped_.end(), spilled_);
  spill_offset_ = 0;
  consumed_ = arrived_;
  first_ = filling_;
  offset_ = filling_ != announced_ ? at(filling_).arrived : 0;
  plan();
}

bool Inbound::has_large_piece(std::uint64_t first, std::uint64_t end) const noexcept {
  const std::byte* const second_half = home_.bytes.data() + home_.bytes.size() / 2;
  for (; first != end; ++first) {
    if (at(first).data != home_.bytes.data() && at(first).data != second_half) return true;
  }
  return false;
}

const std::byte* Inbound::free_half() const noexcept {
  for (const std::size_t offset : {std::size_t{0}, ring_.bytes.size() / 2}) {
    const std::byte* const half = ring_.bytes.data() + offset;
    std::uint64_t number = first_;
    while (number != announced_ && at(number).data != half) ++number;
    if (number == announced_) return half;
  }
  return nullptr;
}

// Follows whatever fills or frees a piece.
[[gnu::noinline]] void Inbound::plan() noexcept {
  for (; first_ != filling_ && offset_ == at(first_).size; ++first_) offset_ = 0;
  if (unread() == 0) may_cut_piece_ = true;

  const std::uint64_t first_open = std::max(filling_, first_kept_);
  std::size_t promised = unread();
  for (std::uint64_t number = first_open; number != announced_; ++number) {
    promised += at(number).size - at(number).arrived;
  }
  const std::size_t half = ring_.bytes.size() / 2;
  const std::size_t size = std::min(half, capacity_ - std::min(capacity_, promised));
  const bool is_due = size != 0 && (size == half || may_cut_piece_) && !has_ended_ &&
                      announced_ - first_open < max_open_pieces;
  const std::byte* const data = is_due ? free_half() : nullptr;
  next_ = {data, data != nullptr ? static_cast<std::uint32_t>(size) : 0};

  const bool lacks_half = is_due && data == nullptr && 2 * half + 1 < capacity_;
  wants_spill_ =
      first_ != filling_ && (lacks_half || (is_at_home() && has_large_piece(first_, filling_)));
}

void Inbound::spill() noexcept try {
  while (wants_spill_) {
    const Span& piece = at(first_);
    spilled_.emplace_back(piece.data + offset_, piece.data + piece.size);
    offset_ = piece.size;
    plan();
  }
} catch (const std::bad_alloc&) {
  wants_spill_ = false;
}

void Inbound::use_large_ring(const Ring& ring) noexcept {
  ring_ = ring;
  may_cut_piece_ = true;
  plan();
}

// Home pieces are announced before the reclaim is sent, so the peer is never left without room.
void Inbound::leave_large_ring() noexcept {
  if (is_at_home()) return;
  ring_ = home_;
  if (peer_is_ours_ && has_large_piece(filling_, announced_)) {
    reclaim_ = Reclaim::due;
    first_kept_ = announced_;
  }
  may_cut_piece_ = true;
  plan();
}

bool Inbound::uses_large_ring() const noexcept {
  return !is_at_home() || reclaim_ != Reclaim::none || has_large_piece(first_, announced_);
}

Inbound::Grant Inbound::take_grant() noexcept {
  granted_at_ = notices_;
  Grant grant{.notice = {Notice::credit, static_cast<std::uint16_t>(notices_ + window_)},
              .piece = {},
              .piece_number = announced_};
  if (next_.size == 0) return grant;
  const auto offset = static_cast<std::size_t>(next_.data - ring_.bytes.data());
  grant.piece = {ring_.address + offset, ring_.key, next_.size};
  const bool is_cut = next_.size != ring_.bytes.size() / 2;
  at(announced_++) = next_;
  if (is_cut) may_cut_piece_ = false;
  plan();
  return grant;
}

Notice Inbound::take_reclaim() noexcept {
  reclaim_ = Reclaim::asked;
  // Only its low bits travel, so it must be recent.
  first_kept_ = std::max(first_kept_, filling_);
  return {Notice::control, Notice::reclaim | static_cast<std::uint8_t>(first_kept_)};
}

}  // namespace asio_rdma::detail::rsocket
