#pragma once

#include <array>
#include <asio_rdma/detail/message_receive.hpp>

namespace asio_rdma::detail::messages {

/// Memory for small messages. It keeps a few blocks, so that a steady flow allocates nothing.
class MessageBlocks {
 public:
  /// The caller fills all `size` bytes. Throws `std::bad_alloc`.
  Message make(std::size_t size);

 private:
  struct Block;

  std::array<std::shared_ptr<Block>, 8> blocks_;
  std::size_t next_replaced_ = 0;
};

/// Gives `receive` a message of `size` bytes on the heap, as its one buffer. False if memory has
/// run out.
///
/// They are zeros, since a peer can claim to have written what it has not. A caller that fills them
/// itself gives `blocks`.
bool allocate_message(MessageReceive& receive, std::size_t size,
                      MessageBlocks* blocks = nullptr) noexcept;

}  // namespace asio_rdma::detail::messages
