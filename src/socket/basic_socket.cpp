#include <asio_rdma/basic_socket.hpp>

#include "socket/socket_state.hpp"

namespace asio_rdma {

using detail::ConnectionInfo;
using detail::locked;
using detail::SocketState;

namespace {

/// Gives `not_connected` for a socket that has never connected.
template <class Field>
Field connected_info(const std::shared_ptr<SocketState>& state, Field ConnectionInfo::*field,
                     error_code& error) noexcept {
  error = asio::error::not_connected;
  return locked(state, [&](const SocketState& socket) {
    if (socket.carrier() != nullptr) error.clear();
    return socket.info().*field;
  });
}

}  // namespace

BasicSocket& BasicSocket::operator=(BasicSocket&& other) noexcept {
  if (this != &other) {
    close();
    io_ = other.io_;
    has_context_ = other.has_context_;
    expiry_ = other.expiry_;
    socket_options_ = std::move(other.socket_options_);
    state_ = std::move(other.state_);
    source_ = other.source_;
  }
  return *this;
}

void BasicSocket::start_connect(detail::Operation& operation, const detail::Destination& server,
                                Endpoint* chosen) {
  if (!has_context_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  if (is_open()) {
    const bool connected = locked(state_, &SocketState::carrier) != nullptr;
    return complete_alone(
        io_, operation, connected ? asio::error::already_connected : asio::error::already_started);
  }
  std::optional<detail::Destination> destination;
  const bool is_prepared = prepare(io_, operation, [&] {
    destination.emplace(server).source = source_;
    state_ = std::make_shared<SocketState>(detail::engine_of(io_.executor), make_factory(),
                                           socket_options_);
  });
  if (is_prepared)
    state_->start_connect(operation, std::move(*destination), expiry_.latest, chosen);
}

void BasicSocket::start_connect_to_any(detail::OperationWith<Endpoint>& operation,
                                       const detail::Destination& server) {
  if (server.endpoints.empty()) {
    operation.error = asio::error::not_found;
    return complete_at_once(operation);
  }
  close();
  start_connect(operation, server, &operation.result);
}

void BasicSocket::start_read(detail::Transfer& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  if (expiry_.of_reads != expiry_.latest) renew_expiry(expiry_.of_reads);
  operation.expiry = expiry_.of_reads;
  state_->start_read(operation);
}

void BasicSocket::start_write(detail::Transfer& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  if (expiry_.of_writes != expiry_.latest) renew_expiry(expiry_.of_writes);
  operation.expiry = expiry_.of_writes;
  state_->start_write(operation);
}

void BasicSocket::start_close(detail::Operation& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  renew_expiry(expiry_.of_writes);
  state_->start_close(operation, expiry_.of_writes);
}

void BasicSocket::complete_at_once(detail::Operation& operation) {
  if (!state_) return complete_alone(io_, operation, operation.error);
  state_->complete_at_once(operation);
}

void BasicSocket::shutdown(shutdown_type what) {
  error_code error;
  shutdown(what, error);
  if (error) throw detail::Failure(error, "the socket cannot be shut down");
}

void BasicSocket::shutdown(shutdown_type what, error_code& error) {
  error = asio::error::bad_descriptor;
  locked(state_, [&](SocketState& state) { error = state.shut_down(what); });
}

void BasicSocket::close() noexcept {
  if (socket_options_.aborts_at_close() && is_open()) return abort();
  locked(state_, &SocketState::close);
}

void BasicSocket::abort() noexcept { locked(state_, &SocketState::abort); }

void BasicSocket::cancel() noexcept {
  locked(state_, [](SocketState& state) { state.cancel({}); });
}

void BasicSocket::expires_after(clock_type::duration time) noexcept {
  const clock_type::time_point now = clock_type::now();
  expires_at(time <= clock_type::duration::zero() ? now : detail::expiry(now, time));
}

// An operation that begins beside a pending one is no step of the same composed operation.
[[gnu::noinline]] void BasicSocket::renew_expiry(clock_type::time_point& of_direction) noexcept {
  const bool is_read = &of_direction == &expiry_.of_reads;
  if (locked(state_, is_read ? &SocketState::is_reading : &SocketState::is_writing)) {
    of_direction = expiry_.latest;
  }
}

// As with Beast, a composed operation that is under way keeps its time for its later steps.
void BasicSocket::expires_at(clock_type::time_point time) noexcept {
  expiry_.latest = time;
  const auto [reading, writing] = locked(
      state_, [](SocketState& state) { return std::pair(state.is_reading(), state.is_writing()); });
  if (!reading) expiry_.of_reads = time;
  if (!writing) expiry_.of_writes = time;
}

bool BasicSocket::uses_rdma() const noexcept { return locked(state_, &SocketState::uses_rdma); }

error_code BasicSocket::fallback_reason() const noexcept {
  return locked(state_, &SocketState::fallback_reason);
}

bool BasicSocket::is_open() const noexcept { return locked(state_, &SocketState::is_open); }

Endpoint BasicSocket::local_endpoint() const noexcept {
  error_code ignored;
  return local_endpoint(ignored);
}

Endpoint BasicSocket::remote_endpoint() const noexcept {
  error_code ignored;
  return remote_endpoint(ignored);
}

Endpoint BasicSocket::local_endpoint(error_code& error) const noexcept {
  return connected_info(state_, &ConnectionInfo::local, error);
}

Endpoint BasicSocket::remote_endpoint(error_code& error) const noexcept {
  return connected_info(state_, &ConnectionInfo::remote, error);
}

Device BasicSocket::device() const noexcept {
  error_code ignored;
  return connected_info(state_, &ConnectionInfo::device, ignored);
}

Statistics BasicSocket::statistics() const noexcept {
  return locked(state_, [](const SocketState& state) {
    return state.carrier() != nullptr ? state.carrier()->statistics() : Statistics();
  });
}

std::string BasicSocket::diagnostic() const { return locked(state_, &SocketState::diagnostic); }

}  // namespace asio_rdma
