#pragma once

#include "message/link.hpp"
#include "message/wire.hpp"

namespace asio_rdma::detail::messages {

/// Registers a large message part by part, within whatever locked-memory limit there is.
///
/// After a failure it waits for an earlier pin to be released. With none to wait for it tries half
/// the size, and in the end gives up, so that the caller copies.
class Pinner {
 public:
  /// Copying less than this is cheaper than registering it.
  static constexpr std::size_t smallest_pin = std::size_t{64} << 10;

  /// Messages of `threshold` bytes and more are worth registering.
  Pinner(Link& link, Use use, std::size_t threshold) noexcept
      : link_(link), use_(use), threshold_(threshold) {}

  [[nodiscard]] bool is_large(std::uint64_t message_size) const noexcept {
    return message_size >= threshold_;
  }
  [[nodiscard]] bool is_worth_pinning(asio::const_buffer segment) const noexcept {
    return segment.size() >= std::min(threshold_, smallest_pin);
  }

  /// Works toward a pin for the start of `bytes`, which stay the same until `take` or `abandon`.
  Pin::State prepare(asio::mutable_buffer bytes) noexcept;
  [[nodiscard]] const Pin& prepared() const noexcept { return *attempt_; }
  std::shared_ptr<const Pin> take() noexcept;
  /// Drops what was prepared, and tries the full size next.
  void abandon() noexcept;

  /// `pin` came from `take`, or is null.
  void release(std::shared_ptr<const Pin>& pin) noexcept;

 private:
  Link& link_;
  Use use_;
  std::size_t threshold_;
  std::shared_ptr<const Pin> attempt_;
  std::size_t most_ = max_grant_size;
  std::size_t taken_ = 0;
  /// A pin has been released since the attempt began.
  bool may_retry_ = false;
};

}  // namespace asio_rdma::detail::messages
