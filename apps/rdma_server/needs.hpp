#pragma once

#include <cstdint>

#include "common/request.hpp"

namespace programs {

/// What the server must set aside for one request.
struct Needs {
  std::uint64_t receive_depth = 0;
  std::uint64_t receive_buffer_size = 0;
  std::uint64_t exposed_size = 0;  ///< The memory that the client reaches by key.
  std::uint64_t datagram_receives = 0;

  /// What counts against the caps: the buffers, and an allowance for queues and bookkeeping.
  [[nodiscard]] std::uint64_t memory() const;
};

/// `request` must be in range, as `decode_request` ensures. Then no figure overflows.
Needs needs_of(const Request& request);

}  // namespace programs
