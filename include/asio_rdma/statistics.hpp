#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <cstddef>
#include <cstdint>

namespace asio_rdma {

/// A connection's counters. The totals count only what succeeded.
struct Statistics {
  std::uint64_t messages_sent = 0;
  std::uint64_t messages_received = 0;  ///< Writes with immediate data count too.
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_written = 0;
  std::uint64_t bytes_read = 0;
  /// Bytes that went through a copy because they lay in no `MemoryRegion`, or because
  /// `async_receive` was used.
  std::uint64_t bytes_copied = 0;
  std::uint64_t probes_sent = 0;  ///< Empty work requests: keepalive, and iWARP's last check.
  std::uint64_t send_stalls = 0;  ///< How often a socket's send had to wait for the peer's room.
  /// How often a `MessageSocket` set out to register a part of a large message.
  std::uint64_t registrations = 0;

  std::size_t waiting_operations = 0;  ///< Now: begun, but not yet given to the adapter.
  std::size_t posted_operations = 0;   ///< Now: given to the adapter, and not yet complete.
  std::size_t unread_messages = 0;     ///< Now: arrived, but not yet received by the program.
  /// Now: the `Message`s that the program holds; with a shared receive queue, of all its users.
  std::size_t held_messages = 0;
  /// Now: what the library pins for this connection alone, without the adapter's queues.
  std::size_t pinned_bytes = 0;
};

/// What has become of an acceptor's clients.
struct AcceptorStatistics {
  std::uint64_t accepted_by_rdma = 0;
  std::uint64_t accepted_by_tcp = 0;
  std::uint64_t refused_for_memory = 0;  ///< At the locked-memory limit.
  /// At another limit, or for speaking another protocol or coming from the wrong host.
  std::uint64_t refused_otherwise = 0;
  std::uint64_t timed_out = 0;  ///< The client did not finish its handshake.
};

}  // namespace asio_rdma
