#include <netinet/tcp.h>

#include <asio_rdma/acceptor.hpp>
#include <boost/asio/system_executor.hpp>

#include "connection/connection_state.hpp"
#include "internals.hpp"
#include "setup/acceptor_state.hpp"

namespace asio_rdma {

using detail::AcceptorState;

AcceptorBase& AcceptorBase::operator=(AcceptorBase&& other) noexcept {
  if (this != &other) {
    close();
    io_ = other.io_;
    state_ = std::move(other.state_);
    unbound_ = std::exchange(other.unbound_, {});
  }
  return *this;
}

void AcceptorBase::open(const protocol_type& protocol) {
  if (is_open()) throw verbs::Failure(asio::error::already_open, "open");
  unbound_ = protocol;
}

void AcceptorBase::open(const protocol_type& protocol, error_code& error) {
  verbs::capture(error, [&] { open(protocol); });
}

void AcceptorBase::bind(const Endpoint& local) {
  if (!is_open()) throw verbs::Failure(asio::error::bad_descriptor, "bind");
  if (!unbound_) throw verbs::Failure(asio::error::invalid_argument, "bind");
  state_ = listen_on(local);
  unbound_.reset();
}

void AcceptorBase::bind(const Endpoint& local, error_code& error) {
  verbs::capture(error, [&] { bind(local); });
}

void AcceptorBase::listen(int /*backlog*/) {
  if (unbound_ || !is_open()) bind({unbound_.value_or(protocol_type::v4()), 0});
}

void AcceptorBase::listen(int backlog, error_code& error) {
  verbs::capture(error, [&] { listen(backlog); });
}

error_code AcceptorBase::set_bytes_of(detail::OptionName name,
                                      asio::const_buffer value) const noexcept {
  int wanted = 0;
  int fixed = 0;
  asio::buffer_copy(asio::buffer(&wanted, sizeof wanted), value);
  const error_code error = get_bytes_of(name, asio::buffer(&fixed, sizeof fixed));
  // Nobody depends on a port's staying blocked after a restart.
  if (error || name == detail::name_of_option(reuse_address())) return error;
  return (wanted != 0) == (fixed != 0) ? error_code() : asio::error::operation_not_supported;
}

error_code AcceptorBase::get_bytes_of(detail::OptionName name,
                                      asio::mutable_buffer value) const noexcept {
  using Name = detail::OptionName;
  const int is_on =
      name == Name{SOL_SOCKET, SO_REUSEADDR} || name == Name{IPPROTO_TCP, TCP_NODELAY};
  if (!is_open()) return asio::error::bad_descriptor;
  if (is_on == 0 && name != Name{IPPROTO_IPV6, IPV6_V6ONLY}) return asio::error::no_protocol_option;
  asio::buffer_copy(value, asio::buffer(&is_on, sizeof is_on));
  return {};
}

void AcceptorBase::cancel() noexcept {
  detail::locked(state_, [](AcceptorState& state) { state.cancel({}); });
}

void AcceptorBase::close() noexcept {
  unbound_.reset();
  detail::locked(state_, &AcceptorState::close);
}

bool AcceptorBase::is_open() const noexcept {
  return unbound_ || detail::locked(state_, &AcceptorState::is_open);
}

error_code AcceptorBase::rdma_status() const noexcept {
  return state_ ? detail::locked(state_, &AcceptorState::rdma_status) : asio::error::bad_descriptor;
}

Endpoint AcceptorBase::local_endpoint() const noexcept {
  return state_ ? state_->local_endpoint() : Endpoint();
}

Endpoint AcceptorBase::local_endpoint(error_code& error) const noexcept {
  error = is_open() ? error_code() : asio::error::bad_descriptor;
  return local_endpoint();
}

void Acceptor::start_next_request(detail::OperationWith<ConnectRequest>& operation) {
  detail::Internals::setup(operation.result).io = io_;
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_next_request(operation);
}

Acceptor::native_handle_type Acceptor::native_handle() const noexcept {
  return detail::locked(state_, &AcceptorState::native_handle);
}

detail::SharedAcceptor detail::listen(const IoExecutor& io, const Endpoint& local,
                                      const ConnectionOptions& options) {
  return AcceptorState::listen(io, local, {.options = options});
}

void detail::start_accept(const SharedAcceptor& acceptor, const IoExecutor& io,
                          Operation& operation, Connection& peer, Endpoint* remote) {
  const asio::any_io_executor own = peer.get_executor();
  if (!peer.is_open()) {
    peer = Connection(own.target_type() == typeid(asio::system_executor) ? io.executor : own);
  }
  AcceptorState::start_accept(acceptor, io, operation, peer.is_open(), Internals::io(peer),
                              [&peer, remote](SetupResult result) {
                                if (remote != nullptr && !result.failure)
                                  *remote = result.info.remote;
                                return ConnectionState::adopt(peer, std::move(result));
                              });
}

}  // namespace asio_rdma
