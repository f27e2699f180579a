#include <asio_rdma/stream.hpp>

#include "stream/stream_state.hpp"

namespace asio_rdma {
namespace {

using detail::StreamState;

StreamState::Status status_of(const std::shared_ptr<StreamState>& state) noexcept {
  return state ? state->status() : StreamState::Status();
}

detail::Description description_of(const std::shared_ptr<StreamState>& state) noexcept {
  return state ? state->description() : detail::Description();
}

error_code unless_connected(const std::shared_ptr<StreamState>& state) noexcept {
  return status_of(state).has_connected ? error_code() : asio::error::not_connected;
}

error_code without_state(const detail::Transfer& operation) noexcept {
  return operation.size == 0 ? error_code() : asio::error::bad_descriptor;
}

}  // namespace

Stream& Stream::operator=(Stream&& other) noexcept {
  if (this != &other) {
    std::destroy_at(this);
    std::construct_at(this, std::move(other));
  }
  return *this;
}

bool Stream::renew_for(detail::Operation& operation) {
  if (const StreamState::Status status = status_of(state_); status.is_open || !has_context_) {
    error_code error =
        status.has_connected ? asio::error::already_connected : asio::error::already_started;
    if (!has_context_) error = asio::error::bad_descriptor;
    complete_alone(io_, operation, error);
    return false;
  }
  state_ = StreamState::make(io_, options_);
  return true;
}

void Stream::start_connect(detail::Operation& operation, const Endpoint& server) {
  if (!renew_for(operation)) return;
  state_->start_connect(operation, {.endpoint = server}, source_, write_expiry_);
}

void Stream::start_connect(detail::Operation& operation, const std::string& host,
                           const std::string& service) {
  if (!renew_for(operation)) return;
  state_->start_connect(operation, {.host = host, .service = service}, source_, write_expiry_);
}

void Stream::start_read(detail::Transfer& operation) {
  if (!state_) return complete_alone(io_, operation, without_state(operation));
  state_->start_transfer(operation, detail::OperationKind::read, read_expiry_);
}

void Stream::start_write(detail::Transfer& operation) {
  if (!state_) return complete_alone(io_, operation, without_state(operation));
  state_->start_transfer(operation, detail::OperationKind::write, write_expiry_);
}

void Stream::start_close(detail::Operation& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_close(operation, write_expiry_);
}

void Stream::shutdown(shutdown_type what) {
  error_code error;
  shutdown(what, error);
  if (error) throw verbs::Failure(error, "the stream cannot be shut down");
}

void Stream::shutdown(shutdown_type what, error_code& error) {
  error = state_ ? state_->shut_down(what) : asio::error::bad_descriptor;
}

void Stream::close() noexcept {
  if (state_) state_->close();
}

void Stream::close(error_code& error) noexcept {
  close();
  error.clear();
}

void Stream::abort() noexcept {
  if (state_) state_->abort();
}

void Stream::cancel() noexcept {
  if (state_) state_->lock_and_cancel({});
}

void Stream::cancel(error_code& error) noexcept {
  cancel();
  error.clear();
}

void Stream::expires_after(clock_type::duration time) noexcept {
  const clock_type::time_point now = clock_type::now();
  expires_at(time <= clock_type::duration::zero() ? now : detail::expiry(now, time));
}

void Stream::expires_at(clock_type::time_point time) noexcept {
  const StreamState::Status status = status_of(state_);
  if (!status.is_reading) read_expiry_ = time;
  if (!status.is_writing) write_expiry_ = time;
}

bool Stream::is_open() const noexcept { return status_of(state_).is_open; }

Endpoint Stream::local_endpoint() const noexcept { return description_of(state_).local; }

Endpoint Stream::local_endpoint(error_code& error) const noexcept {
  error = unless_connected(state_);
  return local_endpoint();
}

Endpoint Stream::remote_endpoint() const noexcept { return description_of(state_).remote; }

Endpoint Stream::remote_endpoint(error_code& error) const noexcept {
  error = unless_connected(state_);
  return remote_endpoint();
}

Device Stream::device() const noexcept { return description_of(state_).device; }

std::string Stream::diagnostic() const { return state_ ? state_->diagnostic() : std::string(); }

}  // namespace asio_rdma
