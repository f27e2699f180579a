#pragma once

#include <list>
#include <optional>
#include <vector>

#include "stream/wire.hpp"

namespace asio_rdma::detail::rsocket {

/// Memory that the peer may write to, and how the peer reaches it.
struct Ring {
  std::span<const std::byte> bytes;
  std::uint64_t address = 0;
  std::uint32_t key = 0;
};

/// The direction from the peer: our rings, and the space and credits that we grant. No I/O.
///
/// Each announced piece is a half of the *home* ring, or of a large ring that comes and goes.
/// Notices carry no address, so the pieces fill in order. What the rings cannot hold for a paused
/// reader is *spilled* to the heap.
class Inbound {
 public:
  /// The hello has offered the first half of `home`.
  Inbound(const Ring& home, std::uint16_t window, bool peer_is_ours) noexcept;

  /// The peer may send `bytes` ahead of the reader, or else as many as the home ring has.
  void set_capacity(std::size_t bytes) noexcept;

  /// Throws a `Violation` unless the peer had the space and a credit.
  void on_data(std::uint32_t size) {
    Span& piece = at(filling_);
    const std::uint32_t left = filling_ != announced_ ? piece.size - piece.arrived : 0;
    if (size == 0 || size > left || static_cast<std::uint16_t>(notices_ - granted_at_) == window_) {
      refuse_data(size, left);
    }
    ++notices_;
    piece.arrived += size;
    arrived_ += size;
    size == left ? end_pieces_before(filling_ + 1) : static_cast<void>(++pauses_);
  }
  /// Throws a `Violation` unless the pieces were reclaimed.
  void on_returned();
  /// The peer writes no more.
  void on_shutdown() noexcept;

  [[nodiscard]] std::size_t unread() const noexcept { return arrived_ - consumed_; }
  /// The next bytes, as far as they are contiguous.
  [[nodiscard]] std::span<const std::byte> readable() const noexcept {
    if (!spilled_.empty()) return std::span(spilled_.front()).subspan(spill_offset_);
    if (unread() == 0) return {};
    return {at(first_).data + offset_, at(first_).arrived - offset_};
  }
  /// At most what `readable` gave.
  void consume(std::size_t size) noexcept {
    consumed_ += size;
    if (!spilled_.empty()) return consume_spilled(size);
    offset_ += static_cast<std::uint32_t>(size);
    if (first_ != filling_ && offset_ == at(first_).size) plan();
  }
  /// Copies unread bytes, and leaves them.
  std::size_t peek(std::size_t skipped, std::span<std::byte> into) const noexcept;
  /// What `readable` gave stays valid.
  void drop_all() noexcept;

  /// Only while `uses_large_ring()` is false.
  void use_large_ring(const Ring& ring) noexcept;
  void leave_large_ring() noexcept;
  /// Whether the peer may still write to the large ring, or the reader read from it.
  [[nodiscard]] bool uses_large_ring() const noexcept;

  /// Whether unread bytes keep a piece from being announced, or the large ring from going.
  [[nodiscard]] bool wants_spill() const noexcept { return wants_spill_; }
  /// Without memory it leaves the bytes where they are.
  void spill() noexcept;

  /// Credit notices use the peer's receives too, so they are not sent freely.
  [[nodiscard]] bool has_grant() const noexcept {
    return next_.size != 0 || static_cast<std::uint16_t>(notices_ - granted_at_) >= worth_a_grant_;
  }
  struct Grant {
    Notice notice;
    /// With its number among the pieces offered so far. The hello's is 0.
    std::optional<Piece> piece;
    std::uint64_t piece_number;
  };
  /// Every receive that a data notice used must have been posted again.
  Grant take_grant() noexcept;

  [[nodiscard]] bool has_reclaim() const noexcept { return reclaim_ == Reclaim::due; }
  Notice take_reclaim() noexcept;

  [[nodiscard]] std::uint64_t arrived() const noexcept { return arrived_; }
  [[nodiscard]] std::uint64_t pieces_filled() const noexcept { return filling_; }
  /// Data notices that left room in their piece.
  [[nodiscard]] std::uint64_t pauses() const noexcept { return pauses_; }

 private:
  struct Span {
    const std::byte* data = nullptr;
    std::uint32_t size = 0;
    std::uint32_t arrived = 0;
  };
  enum class Reclaim { none, due, asked };

  [[nodiscard]] Span& at(std::uint64_t number) noexcept { return pieces_[number % pieces_.size()]; }
  [[nodiscard]] const Span& at(std::uint64_t number) const noexcept {
    return pieces_[number % pieces_.size()];
  }
  [[nodiscard]] bool is_at_home() const noexcept {
    return ring_.bytes.data() == home_.bytes.data();
  }
  [[nodiscard]] bool has_large_piece(std::uint64_t first, std::uint64_t end) const noexcept;
  [[nodiscard]] const std::byte* free_half() const noexcept;

  [[noreturn]] static void refuse_data(std::uint32_t size, std::uint32_t left);
  void consume_spilled(std::size_t size) noexcept;
  void end_pieces_before(std::uint64_t end) noexcept;
  void plan() noexcept;

  Ring home_;
  /// Where the next pieces lie.
  Ring ring_;
  std::size_t capacity_;
  bool peer_is_ours_;

  /// By number, the pieces from the `first_` that is not wholly read. They count from the start.
  std::array<Span, 4> pieces_{};
  std::uint64_t first_ = 0;
  std::uint64_t filling_ = 0;
  std::uint64_t announced_ = 1;
  /// How much of the first piece has been read.
  std::uint32_t offset_ = 0;
  /// The piece to announce, if it has a size.
  Span next_;
  /// A piece that the capacity cuts short is announced once, until the reader has caught up.
  bool may_cut_piece_ = true;
  bool has_ended_ = false;

  Reclaim reclaim_ = Reclaim::none;
  /// The pieces before this one are reclaimed.
  std::uint64_t first_kept_ = 0;

  /// Unread bytes that come before those in the pieces.
  std::list<std::vector<std::byte>> spilled_;
  std::list<std::vector<std::byte>> dropped_;
  std::size_t spill_offset_ = 0;
  bool wants_spill_ = false;

  std::uint16_t window_;
  std::uint16_t worth_a_grant_;
  std::uint16_t notices_ = 0;
  std::uint16_t granted_at_ = 0;
  std::uint64_t arrived_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t pauses_ = 0;
};

}  // namespace asio_rdma::detail::rsocket
