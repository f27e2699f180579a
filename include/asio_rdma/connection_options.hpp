#pragma once

#include <asio_rdma/private_data.hpp>
#include <chrono>
#include <cstddef>

namespace asio_rdma {

/// Settings of the transport that few programs need to change.
struct Tuning {
  /// Sends and writes up to this size travel inside the work request. Lowered to what the device
  /// takes.
  std::size_t max_inline_size = 64;
  /// Buffers of one sequence that a single work request gathers. Longer sequences still work.
  std::size_t max_segments = 4;
  /// Retransmissions before `error::peer_unreachable`, 0 to 7. The client's value governs both
  /// ends. Soft-RoCE takes 7 to mean for ever.
  unsigned retry_count = 6;
  /// How often the *peer* retries a send that finds no receive posted here, 0 to 6, or 7 for ever.
  unsigned peer_rnr_retry_count = 7;
  /// How long the *peer* waits between those retries. Rounded up to a step from 10 us to 655 ms.
  std::chrono::steady_clock::duration peer_rnr_delay = std::chrono::microseconds(640);
  /// The wait before a retransmission, rounded up to 4.096 us times a power of two. Zero leaves it
  /// to the kernel.
  std::chrono::steady_clock::duration ack_timeout{};
  /// The IP type of service, 0 to 255, which selects the traffic class. Zero leaves it to the
  /// kernel.
  unsigned type_of_service = 0;
};

/// Bounds the handshakes that an acceptor runs ahead of the program, with the connections that they
/// have made and no accept has taken yet. Further clients wait, and cost no memory.
struct BacklogOptions {
  /// Lowered to a quarter of `ulimit -n`.
  std::size_t max_handshakes = 512;
  /// For their buffers together. Lowered to half of `ulimit -l`. One handshake is always allowed.
  std::size_t max_pinned_bytes = std::size_t{256} << 20;
};

/// The settings of one end of a connection. A zero duration switches that deadline off.
///
/// Wishes above the device's limits are lowered; `Connection::limits()` tells what was granted.
struct ConnectionOptions {
  /// Sent with the request (56 bytes at most) or with the acceptance (196).
  PrivateData private_data{};
  /// Work requests that the adapter holds at once. Further operations wait their turn.
  std::size_t send_depth = 64;
  /// Receive buffers. Unread and held messages both take one. May be 0.
  std::size_t receive_depth = 64;
  /// The largest message that this end can receive. The peer is not told.
  std::size_t receive_buffer_size = 4096;
  /// Reads and atomics in flight, in each direction. The smaller of the two ends' values holds.
  std::size_t read_depth = 16;
  /// Bounds the whole of a connect, name look-up included, or the handshake of an accept.
  std::chrono::steady_clock::duration connect_timeout = std::chrono::seconds(10);
  /// Ends the connection with `timed_out` when posted work requests make no progress for this
  /// long.
  std::chrono::steady_clock::duration send_timeout = std::chrono::seconds(30);
  /// Probes a peer that has been silent for this long, so that a dead host is noticed.
  std::chrono::steady_clock::duration keepalive = std::chrono::seconds(10);
  /// Fail with `error::not_registered` rather than move bytes that lie in no `MemoryRegion`.
  bool require_registered = false;
  Tuning tuning{};
  /// Take the receive buffers from one pool, with all connections of this context and domain that
  /// ask for the same `receive_depth` and `receive_buffer_size`. One that leaves its messages
  /// unread can then starve the others.
  bool shared_receive_queue = false;
  /// Bounds an `Acceptor`'s handshakes.
  BacklogOptions backlog{};
};

}  // namespace asio_rdma
