#include <asio_rdma/acceptor.hpp>

#include "connection/listener.hpp"
#include "internals.hpp"

namespace asio_rdma {

Acceptor& Acceptor::operator=(Acceptor&& other) noexcept {
  if (this != &other) {
    close();
    io_ = other.io_;
    listener_ = std::move(other.listener_);
  }
  return *this;
}

void Acceptor::listen(const Endpoint& endpoint, const ConnectionOptions& options) {
  const auto listener = std::make_shared<detail::Listener>(io_, options);
  const detail::Lock lock = listener->lock();
  listener->listen(endpoint);
  listener_ = listener;
}

void Acceptor::listen(const Endpoint& endpoint, const ConnectionOptions& options,
                      error_code& error) {
  verbs::capture(error, [&] { listen(endpoint, options); });
}

void Acceptor::start_accept(AcceptOperation& operation, const detail::IoExecutor& serving) {
  detail::Internals::io(operation.result) = serving;
  if (!listener_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  listener_->start_accept(operation, serving);
}

void Acceptor::start_next_request(RequestOperation& operation) {
  detail::Internals::setup(operation.result).io = io_;
  if (!listener_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  listener_->start_next_request(operation);
}

void Acceptor::cancel() noexcept {
  detail::ask<void>(listener_, [](detail::Listener& listener) { listener.cancel({}); });
}

void Acceptor::close() noexcept { detail::ask<void>(listener_, &detail::Listener::close); }

bool Acceptor::is_open() const noexcept { return native_handle() != nullptr; }

Endpoint Acceptor::local_endpoint() const noexcept {
  return listener_ ? listener_->local_endpoint() : Endpoint();
}

Acceptor::native_handle_type Acceptor::native_handle() const noexcept {
  return detail::ask<native_handle_type>(listener_, &detail::Listener::native_handle);
}

}  // namespace asio_rdma
