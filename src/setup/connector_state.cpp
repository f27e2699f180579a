#include "setup/connector_state.hpp"

#include "connection/connection_state.hpp"
#include "internals.hpp"
#include "setup/held_handshake.hpp"

namespace asio_rdma::detail {

void ConnectorState::start(Operation& operation, ConnectCall::Goal goal, const Destination& server,
                           const asio::ip::address& source, const ConnectionOptions& options) {
  const Lock held = begin(operation);
  ConnectCall* call = nullptr;
  const auto failure = failure_of([&] {
    // So that a report needs no memory.
    if (reported_.capacity() <= reported_.size() + calls_.size()) {
      reported_.reserve(2 * (reported_.size() + calls_.size() + 1));
    }
    Destination destination = server;
    destination.source = source;
    auto made = std::make_unique<ConnectCall>(engine(), goal, std::move(destination),
                                              SetupPlan{.options = options});
    call = calls_.emplace(&operation, std::move(made)).first->second.get();
  });
  if (failure) return complete(operation, failure->code());
  retain();
  call->start([this, &operation] {
    reported_.push_back(&operation);
    request_visit();
  });
}

void ConnectorState::catch_up() {
  for (Operation* operation : reported_) {
    const auto found = calls_.find(operation);
    if (found != calls_.end() && found->second->is_finished()) finish(*operation);
  }
  reported_.clear();
}

void ConnectorState::finish(Operation& operation) {
  const std::unique_ptr<ConnectCall> call = std::move(calls_.extract(&operation).mapped());
  error_code error;
  const auto thrown = failure_of([&] { error = give_result(operation, *call); });
  complete(operation, thrown ? thrown->code() : error);
  if (calls_.empty()) release();
}

error_code ConnectorState::give_result(Operation& operation, ConnectCall& call) {
  if (call.goal() == ConnectCall::Goal::connection) {
    return ConnectionState::adopt(static_cast<ConnectOperation&>(operation).result,
                                  call.take_result());
  }
  PendingSetup& setup = Internals::setup(static_cast<OperationWith<Route>&>(operation).result);
  std::optional<Failure> failure = call.failure();
  if (std::unique_ptr<Handshake> handshake = call.take_handshake()) {
    if (!failure) failure = handshake->failure();
    HeldHandshake::lend(std::move(handshake), shared_engine(), setup);
  }
  if (!failure) return {};
  setup.diagnostic = failure->what();
  return failure->code();
}

void ConnectorState::cancel(Cancellation which) {
  const Failure cancelled(asio::error::operation_aborted, "the connect was cancelled");
  if (which.only == nullptr) return fail(cancelled);
  ConnectCall& call = *calls_.at(which.only);
  // Finding a route sends the server nothing.
  if (!which.effects_allowed && call.goal() != ConnectCall::Goal::route) return;
  call.fail(cancelled);
  finish(*which.only);
}

void ConnectorState::fail(const Failure& failure) {
  while (!calls_.empty()) {
    calls_.begin()->second->fail(failure);
    finish(*calls_.begin()->first);
  }
}

}  // namespace asio_rdma::detail
