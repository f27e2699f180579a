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

detail::ConnectorState& Connector::state_for(detail::Operation& operation) {
  if (!state_) state_ = std::make_shared<detail::ConnectorState>(engine_for(operation, io_));
  return *state_;
}

void Connector::start_connect(detail::ConnectOperation& operation, detail::Destination server) {
  detail::Internals::io(operation.result) = io_;
  server.source = source_;
  state_for(operation).start(operation, Goal::connection, std::move(server), options_);
}

void Connector::start_resolve(ResolveOperation& operation, detail::Destination server) {
  detail::PendingSetup& setup = detail::Internals::setup(operation.result);
  setup.io = io_;
  setup.options = options_;
  server.source = source_;
  state_for(operation).start(operation, Goal::route, std::move(server), options_);
}

void Connector::cancel() noexcept {
  detail::locked(state_, [](detail::ConnectorState& state) { state.cancel({}); });
}

}  // namespace asio_rdma
