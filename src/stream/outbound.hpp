#pragma once

#include <optional>

#include "stream/wire.hpp"

namespace asio_rdma::detail::rsocket {

/// The direction to the peer: the bytes that we have accepted, and the space and credits that the
/// peer has granted. No I/O.
///
/// Bytes get their space and their credit as they are accepted, so posting them never waits for the
/// peer's program.
class Outbound {
 public:
  /// What the hello says, and how many there are between our own ends.
  static constexpr std::uint32_t slots = 2;
  static constexpr std::uint32_t our_slots = 4;
  static constexpr std::size_t table_size = our_slots * Piece::wire_size;
  /// Large enough to cost little, and small enough for copies and transfers to overlap.
  static constexpr std::size_t largest_write = std::size_t{64} << 10;
  /// Unposted or in flight.
  static constexpr std::size_t max_writes = 10;

  /// The peer can rewrite `table` at any time. It is aligned to 8.
  Outbound(std::span<std::byte> buffer, std::span<std::byte, table_size> table,
           const Hello& peer) noexcept;

  /// Only while no bytes are unsent or in flight.
  void use_buffer(std::span<std::byte> buffer) noexcept { buffer_ = buffer; }
  [[nodiscard]] bool is_buffer_full() const noexcept {
    return in_flight_ + unsent_ == buffer_.size();
  }
  [[nodiscard]] bool peer_has_room() const noexcept {
    return current().size != 0 && (can_merge_ || has_credit());
  }

  /// Where the next bytes go, as far as that is contiguous and the peer has room.
  [[nodiscard]] std::span<std::byte> writable() const noexcept;
  void commit(std::size_t size) noexcept;

  /// These throw a `Violation`.
  void on_credit(std::uint16_t limit);
  /// Takes the next announced piece. If `certain`, there must be one.
  void read_table(bool certain);
  void on_reclaim(std::uint8_t first_kept);

  [[nodiscard]] bool owes_pieces() const noexcept { return owes_pieces_; }
  /// Drops the reclaimed pieces. Only while no bytes are unsent.
  void return_pieces() noexcept;

  struct Write {
    std::span<const std::byte> bytes;
    std::uint64_t address;
    std::uint32_t key;
  };
  /// Only while there are unsent bytes.
  Write take_write() noexcept;
  /// Space and a credit for one write. Its bytes must be the next of the stream.
  std::optional<Piece> take_space(std::size_t size) noexcept;
  /// The oldest write is complete.
  void release_write() noexcept;

  [[nodiscard]] std::size_t unsent() const noexcept { return unsent_; }
  [[nodiscard]] std::size_t in_flight() const noexcept { return in_flight_; }

 private:
  [[nodiscard]] std::size_t wrap(std::size_t offset) const noexcept {
    return offset >= buffer_.size() ? offset - buffer_.size() : offset;
  }
  [[nodiscard]] std::uint16_t credits() const noexcept {
    return static_cast<std::uint16_t>(limit_ - sent_);
  }

  [[nodiscard]] bool has_credit() const noexcept { return credits() > credits_held_back_; }
  [[nodiscard]] const Write& last_write() const noexcept {
    return writes_[(planned_ - 1) % writes_.size()];
  }
  [[nodiscard]] const Piece& current() const noexcept { return pieces_[current_ % our_slots]; }
  Piece use_piece(std::size_t size) noexcept;

  /// From `oldest_` on, a ring of the bytes in flight and then the unsent ones.
  std::span<std::byte> buffer_;
  std::size_t oldest_ = 0;
  std::size_t in_flight_ = 0;
  std::size_t unsent_ = 0;

  /// A ring of the same bytes, cut into writes. The three count from the start.
  std::array<Write, 16> writes_{};
  std::size_t released_ = 0;
  std::size_t posted_ = 0;
  std::size_t planned_ = 0;
  /// The last write is unposted, and further bytes can join it.
  bool can_merge_ = false;

  std::span<std::byte, table_size> table_;
  std::uint32_t slots_;
  /// By number: checked copies of the announced pieces, less what has been written.
  std::array<Piece, our_slots> pieces_{};
  std::uint64_t current_ = 0;
  std::uint64_t announced_ = 1;
  std::uint64_t first_kept_ = 0;
  bool owes_pieces_ = false;

  std::uint16_t window_;
  /// librdmacm grants a credit for every receive, but our other notices need receives too.
  std::uint16_t credits_held_back_;
  std::uint16_t limit_;
  std::uint16_t sent_ = 0;
};

}  // namespace asio_rdma::detail::rsocket
