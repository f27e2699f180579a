#include <asio_rdma/connector.hpp>

#include "connection/dialer.hpp"

namespace asio_rdma {

using Goal = detail::Dialer::Goal;

Connector& Connector::operator=(Connector&& other) noexcept {
  if (this != &other) {
    cancel();
    io_ = other.io_;
    options_ = other.options_;
    source_ = other.source_;
    dialer_ = std::move(other.dialer_);
  }
  return *this;
}

detail::Dialer& Connector::dialer_for(detail::Operation& operation) {
  if (!dialer_)
    dialer_ = std::make_shared<detail::Dialer>(engine_for(operation, io_), io_, options_);
  return *dialer_;
}

void Connector::start_connect(detail::ConnectOperation& operation, const Endpoint& server) {
  dialer_for(operation).start(operation, Goal::connection, {.endpoint = server}, source_);
}

void Connector::start_connect(detail::ConnectOperation& operation, const std::string& host,
                              const std::string& service) {
  dialer_for(operation).start(operation, Goal::connection, {.host = host, .service = service},
                              source_);
}

void Connector::start_resolve(ResolveOperation& operation, const Endpoint& server) {
  dialer_for(operation).start(operation, Goal::route, {.endpoint = server}, source_);
}

void Connector::cancel() noexcept {
  detail::ask<void>(dialer_, [](detail::Dialer& dialer) { dialer.cancel({}); });
}

}  // namespace asio_rdma
