#include <asio_rdma/detail/socket.hpp>

#include "setup/acceptor_state.hpp"
#include "socket/dual_acceptor.hpp"
#include "socket/fallback.hpp"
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
  state_.reset();
  dual_.reset();
  const SetupPlan plan{.options = protocol_->connection_options(), .protocol = protocol_};
  FallbackOptions fallback = protocol_->fallback();
  fallback.policy = policy_in_force(fallback);
  if (fallback.policy == TransportPolicy::rdma_only) {
    state_ = AcceptorState::listen(io_, local, plan);
  } else {
    dual_ = DualAcceptor::listen(io_, local, plan, fallback);
  }
}

void SocketAcceptor::start_accept(Operation& operation, Socket& peer, Endpoint* remote) {
  if (peer.is_open()) return complete_alone(io_, operation, asio::error::already_open);
  if (!peer.has_context_) peer = Socket(io_.executor);
  if (!state_ && !dual_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  std::shared_ptr<Engine> wanted;
  AcceptQueue::Adopt adopt;
  const bool is_prepared = prepare(io_, operation, [&] {
    wanted = engine_of(peer.io_.executor);
    adopt = [&peer, remote, protocol = protocol_](SetupResult result) {
      peer.state_ = std::make_shared<SocketState>(result.engine, protocol, peer.options_);
      if (remote != nullptr && !result.failure) *remote = result.info.remote;
      // Another context's engine must not call this socket's handlers directly.
      if (!result.on_named_context) peer.io_.plain_context = nullptr;
      return peer.state_->adopt(std::move(result));
    };
  });
  if (!is_prepared) return;
  if (dual_) return dual_->start_accept(operation, std::move(wanted), std::move(adopt));
  state_->start_accept(operation, std::move(wanted), std::move(adopt));
}

void SocketAcceptor::cancel() noexcept {
  locked(state_, [](AcceptorState& state) { state.cancel({}); });
  locked(dual_, [](DualAcceptor& state) { state.cancel({}); });
}

void SocketAcceptor::close() noexcept {
  locked(state_, &AcceptorState::close);
  locked(dual_, &DualAcceptor::close);
}

bool SocketAcceptor::is_open() const noexcept {
  return locked(state_, &AcceptorState::native_handle) != nullptr ||
         locked(dual_, &DualAcceptor::is_open);
}

Endpoint SocketAcceptor::local_endpoint(error_code& error) const noexcept {
  error = is_open() ? error_code() : asio::error::bad_descriptor;
  if (dual_) return dual_->local_endpoint();
  return state_ ? state_->local_endpoint() : Endpoint();
}

error_code SocketAcceptor::rdma_status() const noexcept {
  if (dual_) return locked(dual_, &DualAcceptor::rdma_status);
  return is_open() ? error_code() : asio::error::bad_descriptor;
}

}  // namespace asio_rdma::detail
