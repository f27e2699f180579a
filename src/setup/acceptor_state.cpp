#include "setup/acceptor_state.hpp"

#include <netinet/tcp.h>

#include "connection/settings.hpp"
#include "internals.hpp"
#include "setup/held_handshake.hpp"

namespace asio_rdma::detail {

AcceptorState::AcceptorState(const IoExecutor& io, const asio::ip::tcp& protocol, SetupPlan plan)
    : IoObject(engine_of(io.executor)), listening_{std::move(plan)}, local_(protocol, 0) {}

void AcceptorState::bind(const Endpoint& local) {
  validate(listening_.plan.options, PrivateData::max_accept_size);
  open_cm_channel(engine());
  prepare_devices_for(local);
  const Lock held = lock();
  auto listener = std::make_unique<Listener>(*this, local, listening_);
  Listener& only = *listener;
  Sources sources;
  sources.push_back(std::move(listener));
  start(only.local_endpoint(), std::move(sources), [] { return error_code(); });
  only_listener_ = &only;
}

void AcceptorState::start(const Endpoint& local, Sources sources,
                          std::function<error_code()> rdma_status) {
  local_ = local;
  sources_ = std::move(sources);
  rdma_status_ = std::move(rdma_status);
  retain();
  request_visit();
}

// As on Linux, one more client than the backlog may wait.
void AcceptorState::listen(int backlog) {
  listening_.backlog = backlog < 0 ? SIZE_MAX : static_cast<std::size_t>(backlog) + 1;
  request_visit();
}

void AcceptorState::assign(int /*descriptor*/) {
  throw Failure(asio::error::operation_not_supported, "an Acceptor cannot use a TCP socket");
}

int AcceptorState::release_descriptor() {
  throw Failure(asio::error::operation_not_supported,
                "an RDMA listener has no descriptor to release");
}

// A port is never blocked after a restart, and nothing is delayed.
error_code AcceptorState::set_option(OptionName name, asio::const_buffer value) {
  int is_on = 0;
  asio::buffer_copy(asio::buffer(&is_on, sizeof is_on), value);
  if (name == v6_only_option) {
    if (!local_.address().is_v6()) return asio::error::no_protocol_option;
    if (is_bound()) return asio::error::invalid_argument;
    listening_.is_v6_only = is_on != 0;
    return {};
  }
  const bool holds = name == OptionName{SOL_SOCKET, SO_REUSEADDR} ||
                     (name == OptionName{IPPROTO_TCP, TCP_NODELAY} && is_on != 0);
  return holds ? error_code() : error::option_needs_tcp;
}

error_code AcceptorState::get_option(OptionName name, asio::mutable_buffer& value) const noexcept {
  const bool holds =
      name == OptionName{SOL_SOCKET, SO_REUSEADDR} || name == OptionName{IPPROTO_TCP, TCP_NODELAY};
  if (!holds && name != v6_only_option) return error::option_needs_tcp;
  const int is_on = holds || listening_.is_v6_only ? 1 : 0;
  asio::buffer_copy(value, asio::buffer(&is_on, sizeof is_on));
  return {};
}

error_code AcceptorState::rdma_status() const {
  if (stopped_) return stopped_;
  return is_bound() ? rdma_status_() : asio::error::bad_descriptor;
}

error_code AcceptorState::obstacle() const noexcept {
  return stopped_ || is_bound() ? stopped_ : asio::error::invalid_argument;
}

void AcceptorState::start_wait(Operation& operation) {
  operation.kind = OperationKind::other;
  const Lock held = begin(operation);
  if (obstacle()) return complete(operation, obstacle());
  waits_.push(operation);
  request_visit();
}

void AcceptorState::await(Operation& operation, bool may_block) {
  if (!may_block && !await_until(operation, Clock::now())) refuse_to_block(operation);
  IoObject::await(operation);
}

void AcceptorState::add(std::list<Accept> accept) {
  Operation& operation = *accept.front().operation;
  operation.kind = OperationKind::accept;
  const Lock held = begin(operation);
  if (obstacle()) return complete(operation, obstacle());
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
  Internals::setup(operation.result).options = listening_.plan.options;
  const Lock held = begin(operation);
  if (obstacle()) return complete(operation, obstacle());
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
  if (!waits_.empty() && std::ranges::any_of(sources_, &ClientSource::has_client)) {
    complete_all(waits_, {});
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
  const bool must_share = listening_.plan.options.shared_receive_queue;
  if (!accepts_.empty() && (must_share || !has_named_another_context_)) {
    demand.serving = accepts_.front().wanted;
    if (must_share || accepts_begun_ > 1) demand.serving_ahead = demand.serving;
  } else if (accepts_begun_ > 1 && !has_named_another_context_) {
    demand.serving_ahead = shared_engine();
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
    if (!client || (client->failure && !reports_failures)) return;
    AcceptorStatistics& statistics = listening_.statistics;
    std::uint64_t& count = client->tcp ? statistics.accepted_by_tcp : statistics.accepted_by_rdma;
    outcome = accept.adopt(std::move(*client));
    if (!*outcome) ++count;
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
  cancel_in(waits_, which, OperationKind::other);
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
