#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <cstddef>
#include <cstdint>

namespace asio_rdma {

/// All that this library pins in the process, the program's regions too.
struct PinnedMemory {
  /// In whole pages. An adapter's queues count by an estimate.
  std::size_t used = 0;
  /// `ulimit -l`, or what `set_pinned_memory_limit` has set if that is less. `SIZE_MAX` for none.
  std::size_t limit = 0;
  /// How often the limit has refused a region, a socket or a larger buffer.
  std::uint64_t refusals = 0;
};

/// Any thread may call it.
PinnedMemory pinned_memory() noexcept;

/// Keeps the library below `ulimit -l`, which it cannot raise. `SIZE_MAX` lifts this limit again.
/// Sockets soon give back what they hold beyond their minimum; regions stay.
void set_pinned_memory_limit(std::size_t bytes) noexcept;

}  // namespace asio_rdma
