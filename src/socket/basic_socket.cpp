#include <asio_rdma/basic_socket.hpp>

#include "socket/socket_state.hpp"

namespace asio_rdma {

using detail::locked;
using detail::SocketState;

BasicSocket& BasicSocket::operator=(BasicSocket&& other) noexcept {
  if (this != &other) {
    close();
    io_ = other.io_;
    has_context_ = other.has_context_;
    is_non_blocking_ = other.is_non_blocking_;
    expiry_ = other.expiry_;
    socket_options_ = std::move(other.socket_options_);
    state_ = std::move(other.state_);
    source_ = other.source_;
  }
  return *this;
}

void BasicSocket::renew_state() {
  state_ = std::make_shared<SocketState>(detail::engine_of(io_.executor), make_factory(),
                                         socket_options_);
}

void BasicSocket::start_connect(detail::Operation& operation, const detail::Destination& server,
                                Endpoint* chosen) {
  if (!has_context_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  std::optional<detail::OpenedSocket> opened;
  const error_code obstacle = locked(state_, [&](SocketState& state) -> error_code {
    if (!state.is_open()) return {};
    if (state.is_connecting()) return asio::error::already_started;
    if (state.opened() == nullptr) return asio::error::already_connected;
    opened.emplace(std::move(*state.opened()));
    state.close();
    return {};
  });
  if (obstacle) return complete_alone(io_, operation, obstacle);
  if (!opened) is_non_blocking_ = false;

  std::optional<detail::Destination> destination;
  const bool is_prepared = prepare(io_, operation, [&] {
    destination.emplace(server).source = source_;
    renew_state();
    if (!opened && opens_at_connect()) {
      opened.emplace(server.endpoints.empty() ? protocol_type::v4()
                                              : server.endpoints[0].protocol());
    }
    if (opened) locked(state_, [&](SocketState& state) { state.open(std::move(*opened)); });
  });
  if (!is_prepared) return;
  const auto expiry = operation.is_blocking() ? expiry_.of_blocking_calls : expiry_.latest;
  state_->start_connect(operation, std::move(*destination), expiry, chosen);
}

error_code BasicSocket::connect_blocking(const detail::Destination& server) {
  detail::Operation operation;
  start_connect(operation, server, nullptr);
  return await(operation, true);
}

void BasicSocket::connect_or_throw(const detail::Destination& server) {
  const error_code error = connect_blocking(server);
  if (!error) return;
  const std::string cause = diagnostic();
  const std::size_t remedy = cause.rfind(": " + error.message());
  throw detail::Failure(error, remedy != std::string::npos ? cause.substr(0, remedy) : "connect");
}

error_code BasicSocket::await(detail::Operation& operation, bool may_block) {
  locked(state_, [&](SocketState& state) { state.await(operation, may_block); });
  return operation.error;
}

error_code BasicSocket::non_blocking(bool is_on, error_code& error) noexcept {
  if (!is_open()) return error = asio::error::bad_descriptor;
  is_non_blocking_ = is_on;
  return error = {};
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

inline BasicSocket::clock_type::time_point BasicSocket::expiry_for(
    const detail::Operation& operation, clock_type::time_point& of_direction) noexcept {
  if (operation.is_blocking()) return expiry_.of_blocking_calls;
  if (of_direction != expiry_.latest) renew_expiry(of_direction);
  return of_direction;
}

[[gnu::flatten]] void BasicSocket::start_read(detail::Transfer& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  operation.expiry = expiry_for(operation, expiry_.of_reads);
  state_->start_read(operation);
}

[[gnu::flatten]] void BasicSocket::start_write(detail::Transfer& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  operation.expiry = expiry_for(operation, expiry_.of_writes);
  state_->start_write(operation);
}

void BasicSocket::start_close(detail::Operation& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  renew_expiry(expiry_.of_writes);
  state_->start_close(operation, expiry_.of_writes);
}

[[gnu::noinline]] void BasicSocket::complete_at_once(detail::Operation& operation) {
  if (!state_) return complete_alone(io_, operation, operation.error);
  state_->complete_at_once(operation);
}

void BasicSocket::shutdown(shutdown_type what) {
  error_code error;
  shutdown(what, error);
  if (error) throw detail::Failure(error, "the socket cannot be shut down");
}

error_code BasicSocket::shutdown(shutdown_type what, error_code& error) {
  error = asio::error::bad_descriptor;
  locked(state_, [&](SocketState& state) { error = state.shut_down(what); });
  return error;
}

void BasicSocket::close() noexcept {
  if (socket_options_.aborts_at_close() && is_open()) return abort();
  locked(state_, &SocketState::close);
}

void BasicSocket::abort(std::string reason) noexcept {
  locked(state_, [&](SocketState& state) { state.abort(std::move(reason)); });
}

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
  return locked(state_, [](SocketState& state) {
    return state.opened() != nullptr ? state.opened()->local_endpoint() : state.info().local;
  });
}

Endpoint BasicSocket::remote_endpoint() const noexcept {
  return locked(state_, [](const SocketState& state) { return state.info().remote; });
}

Endpoint BasicSocket::local_endpoint(error_code& error) const noexcept {
  error = is_open() ? error_code() : asio::error::bad_descriptor;
  return error ? Endpoint() : local_endpoint();
}

Endpoint BasicSocket::remote_endpoint(error_code& error) const noexcept {
  error = asio::error::bad_descriptor;
  return locked(state_, [&](const SocketState& state) {
    if (state.is_open())
      error = state.carrier() != nullptr ? error_code() : asio::error::not_connected;
    return error ? Endpoint() : state.info().remote;
  });
}

Device BasicSocket::device() const noexcept {
  return locked(state_, [](const SocketState& state) { return state.info().device; });
}

Statistics BasicSocket::statistics() const noexcept {
  return locked(state_, [](const SocketState& state) {
    return state.carrier() != nullptr ? state.carrier()->statistics() : Statistics();
  });
}

std::string BasicSocket::diagnostic() const { return locked(state_, &SocketState::diagnostic); }

}  // namespace asio_rdma
