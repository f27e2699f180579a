#pragma once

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

  std::size_t waiting_operations = 0;  ///< Now: begun, but not yet given to the adapter.
  std::size_t posted_operations = 0;   ///< Now: given to the adapter, and not yet complete.
  std::size_t unread_messages = 0;     ///< Now: arrived, but not yet received by the program.
  /// Now: the `Message`s that the program holds; with a shared receive queue, of all its users.
  std::size_t held_messages = 0;
};

}  // namespace asio_rdma
