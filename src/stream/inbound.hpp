#pragma once

#include <optional>

#include "stream/wire.hpp"

namespace asio_rdma::detail::rsocket {

/// The direction from the peer: our ring, and the space and credits that we grant. No I/O.
///
/// The ring is offered in two halves. Notices carry no address, so positions are sums of sizes.
class Inbound {
 public:
  /// `ring` has an even size, and `remote` is how the peer reaches its first half.
  Inbound(std::span<const std::byte> ring, const Piece& remote, std::uint16_t window) noexcept;

  /// Throws a `Violation` unless the peer had the space and a credit.
  void on_data(std::uint32_t size);

  [[nodiscard]] bool has_bytes() const noexcept { return arrived_ != consumed_; }
  /// The next bytes, as far as they are contiguous.
  [[nodiscard]] std::span<const std::byte> readable() const noexcept;
  void consume(std::size_t size) noexcept { consumed_ += size; }
  void drop_all() noexcept { consumed_ = arrived_; }

  /// Credit notices use the peer's receives too, so they are not sent freely.
  [[nodiscard]] bool has_grant() const noexcept {
    return has_free_half() || static_cast<std::uint16_t>(notices_ - granted_at_) >= window_ / 2;
  }

  struct Grant {
    Notice notice;
    /// With its number among the pieces offered so far. The hello's is 0.
    std::optional<Piece> piece;
    std::uint64_t piece_number;
  };
  /// Every receive that a data notice used must have been posted again.
  Grant take_grant() noexcept;

 private:
  [[nodiscard]] bool has_free_half() const noexcept {
    return offered_ - consumed_ <= first_half_.size;
  }

  std::span<const std::byte> ring_;
  Piece first_half_;
  std::uint16_t window_;
  std::uint16_t notices_ = 0;
  std::uint16_t granted_at_ = 0;
  std::uint64_t offered_;
  std::uint64_t arrived_ = 0;
  std::uint64_t consumed_ = 0;
};

}  // namespace asio_rdma::detail::rsocket
