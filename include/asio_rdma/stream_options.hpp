#pragma once

#include <asio_rdma/connection_options.hpp>
#include <asio_rdma/fallback_options.hpp>
#include <chrono>
#include <cstddef>

namespace asio_rdma {

/// The settings of one end of a `Stream`. A zero duration switches that deadline off.
struct StreamOptions {
  /// The most bytes that the peer may send ahead of the reader, from a page to 512 MiB. They are
  /// pinned only while the stream is busy.
  std::size_t receive_buffer_size = std::size_t{256} << 10;
  /// The same for the bytes that are on their way to the peer.
  std::size_t send_buffer_size = std::size_t{128} << 10;
  /// Bounds the whole of a connect, name look-up included, or the handshake of an accept.
  std::chrono::steady_clock::duration connect_timeout = std::chrono::seconds(10);
  /// Ends the stream with `timed_out` when the peer's adapter takes nothing for this long. A reader
  /// that pauses does not count.
  std::chrono::steady_clock::duration send_timeout = std::chrono::seconds(30);
  /// Probes a peer that has been silent for this long, so that a dead host is noticed.
  std::chrono::steady_clock::duration keepalive = std::chrono::seconds(10);
  /// How long a closed stream waits for a delivery that makes no progress. Unlike with `SO_LINGER`,
  /// zero means no limit; `Stream::abort` drops the bytes.
  std::chrono::steady_clock::duration linger = std::chrono::seconds(30);
  /// The protocol fixes `peer_rnr_retry_count` and `max_segments`, so those are ignored.
  Tuning tuning{};
  /// Bounds a `StreamAcceptor`'s handshakes.
  BacklogOptions backlog{};
  /// Whether TCP may serve in place of RDMA. There the kernel sizes the buffers, and of `tuning`
  /// only `type_of_service` counts.
  FallbackOptions fallback{};
};

}  // namespace asio_rdma
