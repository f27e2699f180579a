#include <asio_rdma/acceptor.hpp>

#include "connection/connection_state.hpp"
#include "internals.hpp"
#include "setup/acceptor_state.hpp"

namespace asio_rdma {

using detail::AcceptorState;

Acceptor& Acceptor::operator=(Acceptor&& other) noexcept {
  if (this != &other) {
    close();
    io_ = other.io_;
    state_ = std::move(other.state_);
  }
  return *this;
}

void Acceptor::start_listening(const Endpoint& endpoint, const ConnectionOptions& options) {
  state_ = AcceptorState::listen(io_, endpoint, {.options = options});
}

void Acceptor::start_listening(const Endpoint& endpoint, const ConnectionOptions& options,
                               error_code& error) {
  verbs::capture(error, [&] { start_listening(endpoint, options); });
}

void Acceptor::start_accept(AcceptOperation& operation, const detail::IoExecutor& serving) {
  detail::Internals::io(operation.result) = serving;
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_accept(operation, serving, [&operation](detail::SetupResult result) {
    return detail::ConnectionState::adopt(operation.result, std::move(result));
  });
}

void Acceptor::start_next_request(RequestOperation& operation) {
  detail::Internals::setup(operation.result).io = io_;
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_next_request(operation);
}

void Acceptor::cancel() noexcept {
  detail::locked(state_, [](AcceptorState& state) { state.cancel({}); });
}

void Acceptor::close() noexcept { detail::locked(state_, &AcceptorState::close); }

bool Acceptor::is_open() const noexcept { return native_handle() != nullptr; }

Endpoint Acceptor::local_endpoint() const noexcept {
  return state_ ? state_->local_endpoint() : Endpoint();
}

Acceptor::native_handle_type Acceptor::native_handle() const noexcept {
  return detail::locked(state_, &AcceptorState::native_handle);
}

}  // namespace asio_rdma
