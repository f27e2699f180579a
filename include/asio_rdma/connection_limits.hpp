#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <cstddef>

namespace asio_rdma {

/// What the device and the peer granted of the `ConnectionOptions`.
struct ConnectionLimits {
  std::size_t send_depth = 0;
  std::size_t receive_depth = 0;
  std::size_t receive_buffer_size = 0;
  std::size_t read_depth = 0;  ///< With 0, reads and atomics give `operation_not_supported`.
  std::size_t max_inline_size = 0;
  std::size_t max_segments = 0;
  std::size_t max_message_size = 0;  ///< The largest send. Reads and writes have no limit.
};

}  // namespace asio_rdma
