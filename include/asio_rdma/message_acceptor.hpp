#pragma once

#include <asio_rdma/acceptor.hpp>
#include <asio_rdma/message_socket.hpp>

namespace asio_rdma {

/// Listens for `MessageSocket`s.
///
/// With `MessageOptions::fallback` it serves TCP clients too, on the same port.
class MessageAcceptor : public BasicAcceptor<MessageAcceptor, MessageSocket, MessageOptions> {
 public:
  using BasicAcceptor::BasicAcceptor;
};

}  // namespace asio_rdma
