#include <asio_rdma/detail/socket.hpp>

#include "socket/socket_state.hpp"

namespace asio_rdma::detail {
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

Socket& Socket::operator=(Socket&& other) noexcept {
  if (this != &other) {
    std::destroy_at(this);
    std::construct_at(this, std::move(other));
  }
  return *this;
}

void Socket::start_connect(Operation& operation, const Destination& server,
                           const MakeProtocol& protocol, Endpoint* chosen) {
  if (!has_context_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  if (is_open()) {
    const bool connected = locked(state_, &SocketState::carrier) != nullptr;
    return complete_alone(
        io_, operation, connected ? asio::error::already_connected : asio::error::already_started);
  }
  std::optional<Destination> destination;
  const bool is_prepared = prepare(io_, operation, [&] {
    destination.emplace(server).source = source_;
    state_ = std::make_shared<SocketState>(engine_of(io_.executor), protocol(), options_);
  });
  if (is_prepared) state_->start_connect(operation, std::move(*destination), expiry_, chosen);
}

void Socket::start_connect_to_any(OperationWith<Endpoint>& operation, const Destination& server,
                                  const MakeProtocol& protocol) {
  if (server.endpoints.empty()) {
    operation.error = asio::error::not_found;
    return complete_at_once(operation);
  }
  close();
  start_connect(operation, server, protocol, &operation.result);
}

void Socket::start_read(Transfer& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  if (read_expiry_ != expiry_) renew_expiry(read_expiry_);
  operation.expiry = read_expiry_;
  state_->start_read(operation);
}

void Socket::start_write(Transfer& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  if (write_expiry_ != expiry_) renew_expiry(write_expiry_);
  operation.expiry = write_expiry_;
  state_->start_write(operation);
}

void Socket::start_close(Operation& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  renew_expiry(write_expiry_);
  state_->start_close(operation, write_expiry_);
}

void Socket::complete_at_once(Operation& operation) {
  if (!state_) return complete_alone(io_, operation, operation.error);
  state_->complete_at_once(operation);
}

void Socket::shutdown(asio::socket_base::shutdown_type what) {
  error_code error;
  shutdown(what, error);
  if (error) throw Failure(error, "the socket cannot be shut down");
}

void Socket::shutdown(asio::socket_base::shutdown_type what, error_code& error) {
  error = asio::error::bad_descriptor;
  locked(state_, [&](SocketState& state) { error = state.shut_down(what); });
}

void Socket::close() noexcept {
  if (options_.aborts_at_close() && is_open()) return abort();
  locked(state_, &SocketState::close);
}

void Socket::abort() noexcept { locked(state_, &SocketState::abort); }

void Socket::cancel() noexcept {
  locked(state_, [](SocketState& state) { state.cancel({}); });
}

void Socket::expires_after(TimePoint::duration time) noexcept {
  const TimePoint now = Clock::now();
  expires_at(time <= TimePoint::duration::zero() ? now : expiry(now, time));
}

// An operation that begins beside a pending one is no step of the same composed operation.
[[gnu::noinline]] void Socket::renew_expiry(TimePoint& of_direction) noexcept {
  const bool is_read = &of_direction == &read_expiry_;
  if (locked(state_, is_read ? &SocketState::is_reading : &SocketState::is_writing)) {
    of_direction = expiry_;
  }
}

// As with Beast, a composed operation that is under way keeps its time for its later steps.
void Socket::expires_at(TimePoint time) noexcept {
  expiry_ = time;
  const auto [reading, writing] = locked(
      state_, [](SocketState& state) { return std::pair(state.is_reading(), state.is_writing()); });
  if (!reading) read_expiry_ = time;
  if (!writing) write_expiry_ = time;
}

error_code Socket::set_option(OptionName name, asio::const_buffer value) {
  error_code error = options_.set(name, value);
  locked(state_, [&](SocketState& state) {
    if (!error) return state.set_options(options_);
    if (SocketOptions::is_usual(name) || state.tcp_socket() == nullptr) return;
    error = state.tcp_socket()->set_option(name.level, name.name, value);
  });
  return error;
}

error_code Socket::get_option(OptionName name, asio::mutable_buffer& value,
                              int unset) const noexcept {
  const auto from_kernel = locked(state_, [&](SocketState& state) -> std::optional<error_code> {
    if (state.tcp_socket() == nullptr || name == SocketOptions::linger_option) return std::nullopt;
    return state.tcp_socket()->get_option(name.level, name.name, value);
  });
  if (from_kernel) return *from_kernel;
  if (!SocketOptions::is_usual(name)) return asio::error::no_protocol_option;
  const SocketOptions::Entry* const entry = options_.find(name);
  const std::array<int, 2> numbers = entry != nullptr ? entry->numbers : std::array{unset, 0};
  value = asio::buffer(value, asio::buffer_copy(value, asio::buffer(numbers)));
  return {};
}

bool Socket::uses_rdma() const noexcept { return locked(state_, &SocketState::uses_rdma); }

error_code Socket::fallback_reason() const noexcept {
  return locked(state_, &SocketState::fallback_reason);
}

std::size_t Socket::available(error_code& error) const noexcept {
  error = asio::error::bad_descriptor;
  return locked(state_, [&](SocketState& state) -> std::size_t {
    if (!state.is_open()) return 0;
    error.clear();
    if (state.carrier() == nullptr) return 0;
    state.carrier()->poll();
    return state.carrier()->available();
  });
}

bool Socket::is_open() const noexcept { return locked(state_, &SocketState::is_open); }

Endpoint Socket::local_endpoint(error_code& error) const noexcept {
  return connected_info(state_, &ConnectionInfo::local, error);
}

Endpoint Socket::remote_endpoint(error_code& error) const noexcept {
  return connected_info(state_, &ConnectionInfo::remote, error);
}

Device Socket::device() const noexcept {
  error_code ignored;
  return connected_info(state_, &ConnectionInfo::device, ignored);
}

Statistics Socket::statistics() const noexcept {
  return locked(state_, [](const SocketState& state) {
    return state.carrier() != nullptr ? state.carrier()->statistics() : Statistics();
  });
}

std::string Socket::diagnostic() const { return locked(state_, &SocketState::diagnostic); }

}  // namespace asio_rdma::detail
