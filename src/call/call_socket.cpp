#include <asio_rdma/call_socket.hpp>

#include "call/call_state.hpp"
#include "engine/io_object.hpp"

namespace asio_rdma {

CallSocket::CallSocket(MessageSocket connected, const CallOptions& options)
    : io_(connected.get_executor()),
      state_(std::make_shared<detail::calls::CallState>(std::move(connected), options)) {
  state_->greet();
}

CallSocket& CallSocket::operator=(CallSocket&& other) noexcept {
  if (this != &other) {
    close();
    io_ = other.io_;
    state_ = std::move(other.state_);
  }
  return *this;
}

void CallSocket::start_call(detail::CallOperationWith<Reply>& operation,
                            std::chrono::steady_clock::duration timeout) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_call(operation, timeout);
}

void CallSocket::start_next_call(detail::CallOperationWith<Call>& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_next_call(operation);
}

void CallSocket::start_drain(detail::CallOperation& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_drain(operation);
}

void CallSocket::close() noexcept {
  if (state_) state_->close();
}

bool CallSocket::is_open() const noexcept { return state_ && state_->is_open(); }

MessageSocket& CallSocket::socket() noexcept { return state_ ? state_->socket() : no_socket_; }

const MessageSocket& CallSocket::socket() const noexcept {
  return state_ ? state_->socket() : no_socket_;
}

const detail::IoExecutor& Call::io() const noexcept {
  if (received_) return received_->state->io();
  static const detail::IoExecutor none;
  return none;
}

bool Call::is_abandoned() const noexcept {
  return !received_ || received_->state->is_abandoned(*received_);
}

void Call::start_receive(detail::CallOperationWith<std::size_t>& operation) {
  if (!received_) return complete_alone(io(), operation, asio::error::bad_descriptor);
  received_->state->start_receive(*received_, operation);
}

void Call::start_reply(detail::ReplyOperation& operation) {
  if (!received_) return complete_alone(io(), operation, asio::error::bad_descriptor);
  received_->state->start_reply(*received_, operation);
}

// A pending reply may take the block, which then must not own the state that owns the reply.
void Call::drop() noexcept { std::exchange(received_->state, nullptr)->drop(received_); }

}  // namespace asio_rdma
