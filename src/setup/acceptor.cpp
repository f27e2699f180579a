#include <asio_rdma/acceptor.hpp>
#include <asio_rdma/detail/asio.hpp>

#include "connection/connection_state.hpp"
#include "internals.hpp"
#include "setup/acceptor_state.hpp"

#include ASIO_RDMA_ASIO(system_executor.hpp)

namespace asio_rdma {

using detail::AcceptorState;
using detail::locked;
using verbs::Failure;

namespace {

template <class Call>
error_code error_of_call(error_code& error, Call call) {
  verbs::capture(error, call);
  return error;
}

}  // namespace

AcceptorBase& AcceptorBase::operator=(AcceptorBase&& other) noexcept {
  if (this != &other) {
    close();
    io_ = other.io_;
    state_ = std::move(other.state_);
    is_non_blocking_ = other.is_non_blocking_;
  }
  return *this;
}

void AcceptorBase::require_open(const char* call) const {
  if (!is_open()) throw Failure(asio::error::bad_descriptor, call);
}

void AcceptorBase::open(const protocol_type& protocol) {
  if (is_open()) throw Failure(asio::error::already_open, "open");
  state_ = make_state(protocol);
  is_non_blocking_ = false;
}

error_code AcceptorBase::open(const protocol_type& protocol, error_code& error) {
  return error_of_call(error, [&] { open(protocol); });
}

void AcceptorBase::bind(const Endpoint& local) {
  require_open("bind");
  if (locked(state_, &AcceptorState::is_bound))
    throw Failure(asio::error::invalid_argument, "bind");
  state_->bind(local);
}

error_code AcceptorBase::bind(const Endpoint& local, error_code& error) {
  return error_of_call(error, [&] { bind(local); });
}

void AcceptorBase::listen(int backlog) {
  require_open("listen");
  if (!locked(state_, &AcceptorState::is_bound)) bind(local_endpoint());
  locked(state_, [&](AcceptorState& state) { state.listen(backlog); });
}

error_code AcceptorBase::listen(int backlog, error_code& error) {
  return error_of_call(error, [&] { listen(backlog); });
}

void AcceptorBase::assign(const protocol_type& protocol, int descriptor) {
  open(protocol);
  try {
    locked(state_, [&](AcceptorState& state) { state.assign(descriptor); });
  } catch (...) {
    close();
    throw;
  }
}

error_code AcceptorBase::assign(const protocol_type& protocol, int descriptor, error_code& error) {
  return error_of_call(error, [&] { assign(protocol, descriptor); });
}

int AcceptorBase::release() {
  require_open("release");
  return locked(state_, &AcceptorState::release_descriptor);
}

int AcceptorBase::release(error_code& error) {
  const int descriptor = verbs::capture(error, [&] { return release(); });
  return error ? -1 : descriptor;
}

int AcceptorBase::native_handle() const noexcept {
  return is_open() ? locked(state_, &AcceptorState::descriptor) : -1;
}

error_code AcceptorBase::set_bytes_of(detail::OptionName name, asio::const_buffer value) {
  if (!is_open()) return asio::error::bad_descriptor;
  return locked(state_, [&](AcceptorState& state) { return state.set_option(name, value); });
}

error_code AcceptorBase::get_bytes_of(detail::OptionName name,
                                      asio::mutable_buffer& value) const noexcept {
  if (!is_open()) return asio::error::bad_descriptor;
  return locked(state_, [&](const AcceptorState& state) { return state.get_option(name, value); });
}

error_code AcceptorBase::non_blocking(bool is_on, error_code& error) noexcept {
  if (!is_open()) return error = asio::error::bad_descriptor;
  is_non_blocking_ = is_on;
  return error = {};
}

void AcceptorBase::start_wait(detail::Operation& operation, wait_type what) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  if (what != wait_read)
    return complete_alone(io_, operation, asio::error::operation_not_supported);
  state_->start_wait(operation);
}

error_code AcceptorBase::wait(wait_type what, error_code& error) {
  detail::Operation operation;
  start_wait(operation, what);
  return error = await(operation);
}

error_code AcceptorBase::await(detail::Operation& operation) {
  locked(detail::SharedAcceptor(state_),
         [&](AcceptorState& state) { state.await(operation, !is_non_blocking_); });
  return operation.error;
}

void AcceptorBase::cancel() noexcept {
  locked(state_, [](AcceptorState& state) { state.cancel({}); });
}

void AcceptorBase::close() noexcept { locked(state_, &AcceptorState::close); }

bool AcceptorBase::is_open() const noexcept { return locked(state_, &AcceptorState::is_open); }

error_code AcceptorBase::rdma_status() const noexcept {
  return state_ ? locked(state_, &AcceptorState::rdma_status) : asio::error::bad_descriptor;
}

AcceptorStatistics AcceptorBase::statistics() const noexcept {
  return locked(state_, &AcceptorState::statistics);
}

Endpoint AcceptorBase::local_endpoint() const noexcept {
  return state_ ? state_->local_endpoint() : Endpoint();
}

Endpoint AcceptorBase::local_endpoint(error_code& error) const noexcept {
  error = is_open() ? error_code() : asio::error::bad_descriptor;
  return error ? Endpoint() : local_endpoint();
}

void Acceptor::start_next_request(detail::OperationWith<ConnectRequest>& operation) {
  detail::Internals::setup(operation.result).io = io_;
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_next_request(operation);
}

Acceptor::native_handle_type Acceptor::native_handle() const noexcept {
  return locked(state_, &AcceptorState::native_handle);
}

detail::SharedAcceptor detail::open_acceptor(const IoExecutor& io, const asio::ip::tcp& protocol,
                                             const ConnectionOptions& options) {
  return std::make_shared<AcceptorState>(io, protocol, SetupPlan{.options = options});
}

void detail::start_accept(const SharedAcceptor& acceptor, const IoExecutor& io,
                          Operation& operation, Connection& peer, Endpoint* remote) {
  const asio::any_io_executor own = peer.get_executor();
  if (!peer.is_open()) {
    peer = Connection(own.target_type() == typeid(asio::system_executor) ? io.executor : own);
  }
  const auto adopt = [&peer, remote](SetupResult result) {
    if (remote != nullptr && !result.failure) *remote = result.info.remote;
    return ConnectionState::adopt(peer, std::move(result));
  };
  AcceptorState::start_accept(acceptor, io, operation, peer.is_open(), Internals::io(peer), adopt);
}

}  // namespace asio_rdma
