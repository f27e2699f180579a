#pragma once

#include <optional>
#include <utility>

#include "soft_iwarp/tcp_state.hpp"
#include "transfer/liveness.hpp"

namespace asio_rdma::detail {

/// Tells from successive states of a TCP socket whether its bytes arrive. No I/O.
class TcpProgress {
 public:
  /// Since the previous call. Only an acknowledgement is progress: retrying and probing are not.
  Liveness::Path path(const TcpState& socket) noexcept {
    const auto before = std::exchange(acknowledged_, socket.acknowledged);
    if (socket.unacknowledged == 0) return Liveness::Path::unknown;
    return socket.acknowledged != before ? Liveness::Path::moving : Liveness::Path::stuck;
  }

  /// The bytes that `has_delivered` waits for are those of the next state that it is given.
  void begin_delivery() noexcept { goal_.reset(); }

  /// Later bytes do not count, such as the answers to a peer that keeps reading.
  bool has_delivered(const TcpState& socket) noexcept {
    if (socket.unacknowledged == 0) return true;
    if (!goal_) goal_ = socket.acknowledged + socket.unacknowledged;
    return socket.acknowledged >= *goal_;
  }

 private:
  std::optional<std::uint64_t> acknowledged_;
  std::optional<std::uint64_t> goal_;
};

}  // namespace asio_rdma::detail
