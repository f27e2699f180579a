#include "setup/acceptor_state.hpp"

#include "connection/settings.hpp"
#include "internals.hpp"
#include "setup/held_handshake.hpp"

namespace asio_rdma::detail {

std::shared_ptr<AcceptorState> AcceptorState::listen(const IoExecutor& io, const Endpoint& local,
                                                     const SetupPlan& plan) {
  validate(plan.options, PrivateData::max_accept_size);
  auto state = std::make_shared<AcceptorState>(engine_of(io.executor), plan.options);
  open_cm_channel(state->engine());
  prepare_devices_for(local);
  const Lock held = state->lock();
  state->local_ = state->listener_.emplace(*state, local, plan).local_endpoint();
  state->retain();
  return state;
}

AcceptorState::AcceptorState(std::shared_ptr<Engine> engine, const ConnectionOptions& options)
    : IoObject(std::move(engine)),
      options_(options),
      accepts_(*this, !options.shared_receive_queue) {}

void AcceptorState::start_accept(Operation& operation, std::shared_ptr<Engine> wanted,
                                 AcceptQueue::Adopt adopt) {
  operation.kind = OperationKind::accept;
  const Lock held = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  accepts_.push(operation, std::move(wanted), std::move(adopt));
}

void AcceptorState::start_next_request(RequestOperation& operation) {
  operation.kind = OperationKind::next_request;
  Internals::setup(operation.result).options = options_;
  const Lock held = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  request_operations_.push(operation);
  request_visit();
}

void AcceptorState::catch_up() {
  if (!listener_) return;
  if (listener_->failure()) return fail(Failure(*listener_->failure()));
  hand_out_requests();
  accepts_.serve(listener_);
  if (listener_->has_interruption() && !(accepts_.empty() && request_operations_.empty())) {
    fail_pending(*listener_->take_interruption());
  }
}

void AcceptorState::fail_pending(const Failure& failure) {
  while (!request_operations_.empty()) {
    RequestOperation& operation = request_operations_.pop();
    failure_of([&] { Internals::setup(operation.result).diagnostic = failure.what(); });
    complete(operation, failure.code());
  }
  accepts_.fail_all(failure);
}

void AcceptorState::fail(const Failure& failure) {
  // At the context's end nobody is left to read a diagnostic.
  if (failure.code() != asio::error::operation_aborted) fail_pending(failure);
  stop(failure.code(), failure.code());
}

void AcceptorState::hand_out_requests() {
  while (!request_operations_.empty()) {
    std::unique_ptr<ServerHandshake> handshake = listener_->take_request();
    if (!handshake) return;
    RequestOperation& operation = request_operations_.pop();
    const error_code error = handshake->failure() ? handshake->failure()->code() : error_code();
    const auto thrown = failure_of([&] {
      HeldHandshake::lend(std::move(handshake), shared_engine(),
                          Internals::setup(operation.result));
    });
    complete(operation, thrown ? thrown->code() : error);
  }
}

void AcceptorState::cancel(Cancellation which) {
  cancel_in(request_operations_, which, OperationKind::next_request);
  accepts_.cancel(which);
}

void AcceptorState::stop(error_code for_pending, error_code for_later) {
  stopped_ = for_later;
  complete_all(request_operations_, for_pending);
  accepts_.complete_all(for_pending);
  listener_.reset();
  release();
}

}  // namespace asio_rdma::detail
