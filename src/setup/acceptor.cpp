#include <asio_rdma/acceptor.hpp>
#include <boost/asio/system_executor.hpp>

#include "connection/connection_state.hpp"
#include "internals.hpp"
#include "setup/acceptor_state.hpp"

namespace asio_rdma {

using detail::AcceptorState;

Acceptor& Acceptor::operator=(Acceptor&& other) noexcept {
  if (this != &other) {
    close();
    io_ = other.io_;
    options_ = other.options_;
    state_ = std::move(other.state_);
    AcceptorSteps::operator=(std::move(other));
  }
  return *this;
}

void Acceptor::start_listening(const Endpoint& endpoint) {
  state_ = AcceptorState::listen(io_, endpoint, {.options = options_});
}

void Acceptor::start_accept(AcceptOperation& operation, const detail::IoExecutor& serving) {
  detail::Internals::io(operation.result) = serving;
  accept_into(operation, operation.result, nullptr);
}

void Acceptor::start_accept_into(detail::Operation& operation, Connection& peer, Endpoint* remote) {
  if (peer.is_open()) return complete_alone(io_, operation, asio::error::already_open);
  const asio::any_io_executor own = peer.get_executor();
  peer = Connection(own.target_type() == typeid(asio::system_executor) ? io_.executor : own);
  accept_into(operation, peer, remote);
}

void Acceptor::accept_into(detail::Operation& operation, Connection& peer, Endpoint* remote) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  std::shared_ptr<detail::Engine> wanted;
  detail::AcceptQueue::Adopt adopt;
  const bool is_prepared = prepare(io_, operation, [&] {
    wanted = detail::engine_of(peer.get_executor());
    adopt = [&peer, remote](detail::SetupResult result) {
      if (remote != nullptr && !result.failure) *remote = result.info.remote;
      return detail::ConnectionState::adopt(peer, std::move(result));
    };
  });
  if (is_prepared) state_->start_accept(operation, std::move(wanted), std::move(adopt));
}

void Acceptor::start_next_request(RequestOperation& operation) {
  detail::Internals::setup(operation.result).io = io_;
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_next_request(operation);
}

void Acceptor::cancel() noexcept {
  detail::locked(state_, [](AcceptorState& state) { state.cancel({}); });
}

void Acceptor::close() noexcept {
  undo_open();
  detail::locked(state_, &AcceptorState::close);
}

bool Acceptor::is_open() const noexcept { return awaits_bind() || native_handle() != nullptr; }

Endpoint Acceptor::local_endpoint() const noexcept {
  return state_ ? state_->local_endpoint() : Endpoint();
}

Endpoint Acceptor::local_endpoint(error_code& error) const noexcept {
  error = is_open() ? error_code() : asio::error::bad_descriptor;
  return local_endpoint();
}

Acceptor::native_handle_type Acceptor::native_handle() const noexcept {
  return detail::locked(state_, &AcceptorState::native_handle);
}

}  // namespace asio_rdma
