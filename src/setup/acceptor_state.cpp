#include "setup/acceptor_state.hpp"

#include "connection/settings.hpp"
#include "internals.hpp"
#include "setup/held_handshake.hpp"

namespace asio_rdma::detail {

std::shared_ptr<AcceptorState> AcceptorState::listen(const IoExecutor& io, const Endpoint& local,
                                                     SetupPlan plan) {
  validate(plan.options, PrivateData::max_accept_size);
  auto state = std::make_shared<AcceptorState>(engine_of(io.executor), std::move(plan));
  open_cm_channel(state->engine());
  prepare_devices_for(local);
  const Lock held = state->lock();
  auto listener = std::make_unique<Listener>(*state, local, state->plan_);
  Listener& only = *listener;
  Sources sources;
  sources.push_back(std::move(listener));
  state->only_listener_ = &only;
  state->start(only.local_endpoint(), std::move(sources), [] { return error_code(); });
  return state;
}

AcceptorState::AcceptorState(std::shared_ptr<Engine> engine, SetupPlan plan)
    : IoObject(std::move(engine)), plan_(std::move(plan)) {}

void AcceptorState::start(const Endpoint& local, Sources sources,
                          std::function<error_code()> rdma_status) {
  local_ = local;
  sources_ = std::move(sources);
  rdma_status_ = std::move(rdma_status);
  retain();
}

void AcceptorState::add(std::list<Accept> accept) {
  Operation& operation = *accept.front().operation;
  operation.kind = OperationKind::accept;
  const Lock held = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  if (const auto failure = failure_of([&] { accept_of_.emplace(&operation, accept.begin()); })) {
    return complete(operation, failure->code());
  }
  ++accepts_begun_;
  if (accept.front().wanted != shared_engine()) has_named_another_context_ = true;
  accepts_.splice(accepts_.end(), accept);
  request_visit();
}

void AcceptorState::start_next_request(RequestOperation& operation) {
  operation.kind = OperationKind::next_request;
  Internals::setup(operation.result).options = plan_.options;
  const Lock held = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  request_operations_.push(operation);
  request_visit();
}

void AcceptorState::on_visit() {
  if (only_listener_ != nullptr) {
    if (only_listener_->failure()) return fail(Failure(*only_listener_->failure()));
    hand_out_requests();
  }
  // First too, or one source's clients could use up every accept before another has seen one.
  if (sources_.size() > 1) advance_sources();
  // A client stays with its source until both locks are held, so cancelling loses none.
  while (!awaits_other_lock_) {
    const std::shared_ptr<Engine> target = find_next().engine;
    if (!target) break;
    const bool is_at_once = target == shared_engine();
    with_engine(target, [this, target] {
      awaits_other_lock_ = false;
      // The program may have cancelled or closed while no lock was held.
      if (const Next next = find_next(); next.engine == target) hand_over(next.source);
      request_visit();
    });
    awaits_other_lock_ = !is_at_once;
  }
  advance_sources();
  if (only_listener_ != nullptr && !(accepts_.empty() && request_operations_.empty())) {
    if (const auto interruption = only_listener_->take_interruption()) fail_pending(*interruption);
  }
}

// A queue pair's completion queue is fixed when it is made, but which accept will get it is not
// known until its client answers. Sharing a context's queue is cheaper than one that can move, so
// that is done while the program has shown that it stays on the listener's context. Connections
// that share a receive queue belong to one context from their start.
void AcceptorState::advance_sources() {
  ClientSource::Demand demand{accepts_.size()};
  const bool must_share = plan_.options.shared_receive_queue;
  if (!accepts_.empty() && (must_share || !has_named_another_context_)) {
    demand.serving = accepts_.front().wanted;
    if (must_share || accepts_begun_ > 1) demand.serving_ahead = demand.serving;
  }
  for (const auto& source : sources_) source->advance(demand);
}

AcceptorState::Next AcceptorState::find_next() {
  for (auto source = sources_.begin(); source != sources_.end() && !accepts_.empty(); ++source) {
    if (auto engine = (*source)->engine_of_next(accepts_.front().wanted)) return {source, engine};
  }
  return {};
}

void AcceptorState::hand_over(Sources::iterator source) {
  sources_.splice(sources_.end(), sources_, source);
  const Accept& accept = accepts_.front();
  const bool reports_failures = (*source)->reports_failures();
  std::optional<error_code> outcome;
  const auto thrown = failure_of([&] {
    std::optional<SetupResult> client = (*source)->take_client(accept.wanted);
    if (client && (reports_failures || !client->failure))
      outcome = accept.adopt(std::move(*client));
  });
  if (thrown) outcome = thrown->code();
  if (outcome && (reports_failures || !*outcome)) complete_accept(accepts_.begin(), *outcome);
}

void AcceptorState::hand_out_requests() {
  while (!request_operations_.empty()) {
    std::unique_ptr<ServerHandshake> handshake = only_listener_->take_request();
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

void AcceptorState::complete_accept(std::list<Accept>::iterator accept, error_code error) noexcept {
  complete(*accept->operation, error);
  accept_of_.erase(accept->operation);
  accepts_.erase(accept);
}

void AcceptorState::cancel(Cancellation which) {
  cancel_in(request_operations_, which, OperationKind::next_request);
  while (which.only == nullptr && !accepts_.empty()) {
    complete_accept(accepts_.begin(), asio::error::operation_aborted);
  }
  const auto found = accept_of_.find(which.only);
  if (found != accept_of_.end()) complete_accept(found->second, asio::error::operation_aborted);
}

// Each operation gets a closed object that has the diagnostic.
void AcceptorState::fail_pending(const Failure& failure) {
  while (!request_operations_.empty()) {
    RequestOperation& operation = request_operations_.pop();
    failure_of([&] { Internals::setup(operation.result).diagnostic = failure.what(); });
    complete(operation, failure.code());
  }
  while (!accepts_.empty()) {
    const Accept& accept = accepts_.front();
    failure_of([&] {
      accept.adopt({.engine = shared_engine(),
                    .on_named_context = accept.wanted == shared_engine(),
                    .failure = failure});
    });
    complete_accept(accepts_.begin(), failure.code());
  }
}

void AcceptorState::fail(const Failure& failure) {
  // At the context's end nobody is left to read a diagnostic.
  if (failure.code() != asio::error::operation_aborted) fail_pending(failure);
  stop(failure.code());
}

void AcceptorState::stop(error_code for_later_operations) {
  stopped_ = for_later_operations;
  cancel({});
  only_listener_ = nullptr;
  sources_.clear();
  release();
}

}  // namespace asio_rdma::detail
