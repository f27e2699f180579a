#pragma once

#include <asio_rdma/detail/message_receive.hpp>

namespace asio_rdma::detail::messages {

/// Gives `receive` a message of `size` zeros on the heap, as its one buffer. False if memory has
/// run out.
///
/// Zeros, since a peer can claim to have written what it has not.
bool allocate_message(MessageReceive& receive, std::size_t size) noexcept;

}  // namespace asio_rdma::detail::messages
