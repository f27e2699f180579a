#include "stream/inbound.hpp"

#include <algorithm>

namespace asio_rdma::detail::rsocket {

Inbound::Inbound(std::span<const std::byte> ring, const Piece& remote,
                 std::uint16_t window) noexcept
    : ring_(ring), first_half_(remote), window_(window), offered_(remote.size) {}

void Inbound::on_data(std::uint32_t size) {
  const std::uint64_t left =
      std::min(offered_ - arrived_, first_half_.size - arrived_ % first_half_.size);
  if (size == 0 || size > left) {
    throw Violation("it reported " + std::to_string(size) + " bytes where " + std::to_string(left) +
                    " were left of the piece");
  }
  if (static_cast<std::uint16_t>(notices_ - granted_at_) == window_) {
    throw Violation("it sent data without a credit");
  }
  ++notices_;
  arrived_ += size;
}

std::span<const std::byte> Inbound::readable() const noexcept {
  if (!has_bytes()) return {};
  const std::size_t start = consumed_ % ring_.size();
  return ring_.subspan(start, std::min<std::size_t>(arrived_ - consumed_, ring_.size() - start));
}

Inbound::Grant Inbound::take_grant() noexcept {
  granted_at_ = notices_;
  Grant grant{.notice = {Notice::credit, static_cast<std::uint16_t>(notices_ + window_)},
              .piece = {},
              .piece_number = offered_ / first_half_.size};
  if (has_free_half()) {
    grant.piece = first_half_;
    grant.piece->address += offered_ % ring_.size();
    offered_ += first_half_.size;
  }
  return grant;
}

}  // namespace asio_rdma::detail::rsocket
