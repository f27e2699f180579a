#pragma once

#include <cstdint>

namespace asio_rdma::detail {

/// What the kernel shows of one TCP socket.
struct TcpState {
  enum class Phase {
    established,
    closed_here_first,
    closed_by_peer_first,
  };

  Phase phase = Phase::established;
  /// Bytes that were written, and that the peer has not acknowledged. They may not even be sent.
  std::uint32_t unacknowledged = 0;
  /// Bytes that the peer has acknowledged from the start.
  std::uint64_t acknowledged = 0;
  /// Bytes that have come from the peer.
  std::uint64_t received = 0;
  /// Retransmissions, or window probes, since the peer last answered. TCP probes when it cannot
  /// send at all, as without a route.
  unsigned unanswered_retries = 0;
};

}  // namespace asio_rdma::detail
