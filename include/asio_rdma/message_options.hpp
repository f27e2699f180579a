#pragma once

#include <asio_rdma/connection_options.hpp>
#include <asio_rdma/fallback_options.hpp>
#include <chrono>
#include <cstddef>
#include <optional>

namespace asio_rdma {

/// The settings of one end of a `MessageSocket`. A zero duration switches that deadline off.
struct MessageOptions {
  /// How much the peer may send ahead of the receiver, in units of `frame_size`. Rounded up to a
  /// multiple of 4, and kept between 8 and 4,096.
  std::size_t window = 32;
  /// The most bytes of a message in one frame. Kept between 64 bytes and 1 MiB; the smaller of the
  /// two ends' values holds.
  std::size_t frame_size = std::size_t{8} << 10;
  /// The largest message that this end accepts. The peer's larger sends fail with `message_size`.
  std::size_t max_message_size = std::size_t{1} << 30;
  /// The largest message for which `async_receive_message` allocates memory.
  std::size_t max_allocation = std::size_t{64} << 20;
  /// From this size on a message's buffers are registered while it moves, so that it is not copied.
  /// With `SIZE_MAX` the peer never writes to this end's ordinary memory. Unset, it is 1 MiB, or
  /// 128 KiB on an emulated device.
  std::optional<std::size_t> grant_threshold{};
  /// Use the device's default protection domain, and so the regions that the program has there,
  /// in place of a domain of the socket's own. Only for peers that trust each other.
  bool shared_domain = false;
  /// Bounds the whole of a connect, name look-up included, or the handshake of an accept.
  std::chrono::steady_clock::duration connect_timeout = std::chrono::seconds(10);
  /// Ends the socket with `timed_out` when a message that is on its way, in either direction, makes
  /// no progress for this long. A receiver that pauses between messages does not count.
  std::chrono::steady_clock::duration send_timeout = std::chrono::seconds(30);
  /// Probes a peer that has been silent for this long, so that a dead host is noticed.
  std::chrono::steady_clock::duration keepalive = std::chrono::seconds(10);
  /// How long a closed socket waits for a delivery that makes no progress. Unlike with `SO_LINGER`,
  /// zero means no limit.
  std::chrono::steady_clock::duration linger = std::chrono::seconds(30);
  /// The protocol fixes `peer_rnr_retry_count` and `max_segments`, so those are ignored.
  /// `max_inline_size` does not count a frame's header, nor a call's.
  Tuning tuning{};
  /// Bounds a `MessageAcceptor`'s handshakes.
  BacklogOptions backlog{};
  /// Whether TCP may serve in place of RDMA.
  FallbackOptions fallback{};
};

}  // namespace asio_rdma
