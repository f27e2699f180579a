#include <asio_rdma/detail/socket.hpp>

#include "setup/acceptor_state.hpp"
#include "socket/socket_state.hpp"

namespace asio_rdma::detail {

SocketAcceptor& SocketAcceptor::operator=(SocketAcceptor&& other) noexcept {
  if (this != &other) {
    std::destroy_at(this);
    std::construct_at(this, std::move(other));
  }
  return *this;
}

void SocketAcceptor::listen(const Endpoint& local, std::shared_ptr<const SocketProtocol> protocol) {
  protocol_ = std::move(protocol);
  state_ = AcceptorState::listen(
      io_, local, {.options = protocol_->connection_options(), .protocol = protocol_});
}

void SocketAcceptor::listen(const Endpoint& local, std::shared_ptr<const SocketProtocol> protocol,
                            error_code& error) {
  verbs::capture(error, [&] { listen(local, std::move(protocol)); });
}

void SocketAcceptor::start_accept(Operation& operation, Socket& peer) {
  if (peer.is_open()) return complete_alone(io_, operation, asio::error::already_open);
  if (!peer.has_context_) peer = Socket(io_.executor);
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_accept(operation, peer.io_, [&peer, protocol = protocol_](SetupResult result) {
    peer.state_ = std::make_shared<SocketState>(result.engine, protocol);
    // Another context's engine must not call this socket's handlers directly.
    if (!result.on_named_context) peer.io_.plain_context = nullptr;
    return peer.state_->adopt(std::move(result));
  });
}

void SocketAcceptor::cancel() noexcept {
  locked(state_, [](AcceptorState& state) { state.cancel({}); });
}

void SocketAcceptor::close() noexcept { locked(state_, &AcceptorState::close); }

bool SocketAcceptor::is_open() const noexcept {
  return locked(state_, &AcceptorState::native_handle) != nullptr;
}

Endpoint SocketAcceptor::local_endpoint(error_code& error) const noexcept {
  error = is_open() ? error_code() : asio::error::bad_descriptor;
  return state_ ? state_->local_endpoint() : Endpoint();
}

}  // namespace asio_rdma::detail
