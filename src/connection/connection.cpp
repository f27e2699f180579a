#include <asio_rdma/connection.hpp>

#include <array>
#include <cstddef>
#include <new>

#include "connection/connection_state.hpp"

namespace asio_rdma {
namespace {

using detail::ConnectionState;
using detail::locked;

const detail::ConnectionInfo& info_of(const std::shared_ptr<ConnectionState>& state) noexcept {
  // Never destroyed, since a global's destructor may still ask.
  alignas(detail::ConnectionInfo) static std::array<std::byte, sizeof(detail::ConnectionInfo)> room;
  static const auto* const none = new (room.data()) detail::ConnectionInfo;
  return state ? state->info() : *none;
}

}  // namespace

Connection& Connection::operator=(Connection&& other) noexcept {
  if (this != &other) {
    close();
    io_ = other.io_;
    state_ = std::move(other.state_);
  }
  return *this;
}

[[gnu::flatten]] void Connection::start_transfer(detail::Transfer& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_transfer(operation);
}

void Connection::start_receive(detail::Operation& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_receive(operation);
}

void Connection::start_disconnect(detail::Operation& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_disconnect(operation);
}

void Connection::start_wait_disconnect(detail::Operation& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_wait_disconnect(operation);
}

std::optional<Message> Connection::try_receive_message() {
  return state_ ? state_->try_receive() : std::nullopt;
}

void Connection::close() noexcept { locked(state_, &ConnectionState::close); }

void Connection::cancel() noexcept {
  locked(state_, [](ConnectionState& state) { state.cancel({}); });
}

bool Connection::is_open() const noexcept { return locked(state_, &ConnectionState::is_open); }

Endpoint Connection::local_endpoint() const noexcept { return info_of(state_).local; }

Endpoint Connection::remote_endpoint() const noexcept { return info_of(state_).remote; }

Device Connection::device() const noexcept { return info_of(state_).device; }

const PrivateData& Connection::peer_private_data() const noexcept {
  return info_of(state_).peer_private_data;
}

ConnectionLimits Connection::limits() const noexcept {
  return state_ ? state_->limits() : ConnectionLimits();
}

Statistics Connection::statistics() const noexcept {
  return locked(state_, &ConnectionState::statistics);
}

ProtectionDomain Connection::domain() const noexcept {
  return to_public(locked(state_, &ConnectionState::domain));
}

std::string Connection::diagnostic() const { return locked(state_, &ConnectionState::diagnostic); }

Connection::NativeHandle Connection::native_handle() const noexcept {
  return locked(state_, &ConnectionState::native_handle);
}

}  // namespace asio_rdma
