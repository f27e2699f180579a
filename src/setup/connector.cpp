#include <asio_rdma/connector.hpp>

#include "internals.hpp"
#include "setup/connector_state.hpp"

namespace asio_rdma {

using Goal = detail::ConnectCall::Goal;

Connector& Connector::operator=(Connector&& other) noexcept {
  if (this != &other) {
    cancel();
    io_ = other.io_;
    options_ = other.options_;
    source_ = other.source_;
    state_ = std::move(other.state_);
  }
  return *this;
}

void Connector::start(detail::Operation& operation, const detail::Destination& server,
                      bool stops_at_route) {
  const auto make_state = [this] {
    if (!state_) state_ = std::make_shared<detail::ConnectorState>(detail::engine_of(io_.executor));
  };
  if (!prepare(io_, operation, make_state)) return;
  state_->start(operation, stops_at_route ? Goal::route : Goal::connection, server, source_,
                options_);
}

void Connector::start_connect(detail::ConnectOperation& operation,
                              const detail::Destination& server) {
  detail::Internals::io(operation.result) = io_;
  start(operation, server, false);
}

void Connector::start_resolve(ResolveOperation& operation, const detail::Destination& server) {
  detail::PendingSetup& setup = detail::Internals::setup(operation.result);
  setup.io = io_;
  setup.options = options_;
  start(operation, server, true);
}

void Connector::cancel() noexcept {
  detail::locked(state_, [](detail::ConnectorState& state) { state.cancel({}); });
}

}  // namespace asio_rdma
