#pragma once

#include <asio_rdma/detail/operation.hpp>
#include <asio_rdma/message.hpp>

namespace asio_rdma::detail {

/// A `MessageSocket`'s receive into memory of the library's.
struct MessageReceive : Transfer {
  /// Hides the count of bytes: this is what the handler gets.
  Message result;
  /// The one element of `segments`, once `result` has memory to fill.
  asio::mutable_buffer memory;
};

}  // namespace asio_rdma::detail
