#include "connection/reliable_connection.hpp"

#include "cm/cm_failures.hpp"
#include "connection/settings.hpp"
#include "device/addresses.hpp"

namespace asio_rdma::detail {
namespace {

constexpr std::chrono::seconds wait_for_cause{1};
// Soft-iWARP fails a connect whose reply has data right behind it.
constexpr std::chrono::seconds wait_before_servers_first_probe{1};

}  // namespace

ReliableConnection::ReliableConnection(IoObject& owner, User& user, const ConnectionInfo& info,
                                       Established established)
    : owner_(owner),
      user_(user),
      info_(info),
      behaviour_(established.domain->device()->behaviour()),
      role_(established.role),
      peer_rnr_delay_(established.options.tuning.peer_rnr_delay),
      limits_(established.queues->limits()),
      evidence_(established, info),
      tracer_(owner.engine(), established.tracer),
      domain_(std::move(established.domain)),
      id_(std::move(established.id)),
      queues_(std::move(established.queues)),
      sends_(queues_->sends()),
      peer_left_before_start_(established.peer_has_left),
      began_during_accept_(established.server_may_be_accepting),
      established_at_(Clock::now()),
      liveness_(established.options.send_timeout, established.options.keepalive, established_at_),
      liveness_deadline_([this] { check_liveness(); }),
      delivery_(behaviour_, established.read_depth != 0, [&] {
        return std::make_unique<TcpMonitor>(
            owner_.engine().deadlines(), info_.local, info_.remote, established.interface,
            [this](TcpMonitor::Result result) { on_socket_result(result); });
      }) {
  if (began_during_accept_) liveness_.probe_early();
  limits_.read_depth = std::min(limits_.read_depth, established.read_depth);
}

ReliableConnection::~ReliableConnection() {
  if (id_) owner_.engine().cm_events().unsubscribe(*id_);
}

void ReliableConnection::start() {
  if (id_) owner_.engine().cm_events().subscribe(*id_, *this);
  if (id_ && behaviour_.has_rnr_retry) {
    // If this fails, the queue pair has failed already, and its completions will say why.
    const verbs::Observing scope = tracer_.observe();
    failure_of([&] { queues_->queue_pair()->set_rnr_timer(rnr_timer_code(peer_rnr_delay_)); });
  }
  owner_.engine().deadlines().set(liveness_deadline_, liveness_.next_check(Clock::now()));
  sends_.serve(*this);
  sends_.report_next_post();
  queues_->start(queues_->traced(*this, tracer_),
                 [this](const Failure& failure) { mark_failed(failure); });
  if (peer_left_before_start_) step(Input::peer_left);
}

// Completions and events.

[[gnu::flatten]] void ReliableConnection::on_completion(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) return on_failed_completion(completion);
  const WorkId id(completion.wr_id);
  if (id.is_receive()) {
    ++messages_received_;
    return user_.on_receive(completion);
  }
  if (needs_visits_ || !sends_.is_usual(id.index())) return on_unusual_success(id.index());
  sends_.on_success(id.index());
  user_.on_sends_retired();
}

[[gnu::noinline]] void ReliableConnection::on_unusual_success(std::uint32_t index) {
  sends_.on_success(index);
  if (needs_visits_) owner_.request_visit();
  user_.on_sends_retired();
}

// Only the first failure says anything. All that follows it is flushed.
[[gnu::noinline]] void ReliableConnection::on_failed_completion(const ibv_wc& completion) {
  const WorkId id(completion.wr_id);
  // An unsafe READ that fails says only that the peer had begun to transmit.
  const bool is_unsafe_probe =
      behaviour_.empty_read_is_unsafe && !id.is_receive() && SendQueue::is_probe(id.index());
  const bool flushed = completion.status == IBV_WC_WR_FLUSH_ERR || is_unsafe_probe ||
                       (behaviour_.blames_request_for_close && !id.is_receive() &&
                        completion.status == IBV_WC_LOC_QP_OP_ERR);
  if (!flushed && !failure_) {
    FailedWorkRequest request{.is_receive = id.is_receive()};
    if (!id.is_receive()) {
      if (const auto number = sends_.on_failure(id.index())) request = user_.describe(*number);
      user_.on_sends_retired();
    }
    request.status = completion.status;
    failure_ = explain_failed_request(request, investigate());
  }
  if (flushed && !sends_.has_stopped()) flushed_unasked_ = true;
  mark_failed(std::nullopt);
  post_failure_.reset();
}

// Messages may be among the lost completions, so even a peer that leaves now has made no `eof`.
void ReliableConnection::on_completions_lost(const Failure& failure) {
  if (!failure_ && !machine_.has_ended()) failure_ = failure;
  mark_failed(failure);
}

void ReliableConnection::on_cm_event(verbs::CmEvent event) {
  tracer_.event(event);
  switch (event.type) {
    case RDMA_CM_EVENT_DISCONNECTED:
      look_for_earlier_failure();
      [[fallthrough]];
    case RDMA_CM_EVENT_REJECTED:  // The peer left before it saw the handshake's last message.
      if (behaviour_.disconnect_tells_cause && event.status < 0 && !failure_ &&
          !machine_.has_ended()) {
        failure_ = explain_abrupt_end(-event.status, failure_context());
      }
      step(Input::peer_left);
      return destroy_id();
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return fail(device_removed(info_.device.name()));
    default:
      // UNREACHABLE can come when a neighbour's link address changes. The traffic, or the next
      // probe, shows whether that matters.
      return;
  }
}

// The end comes in a later visit, since this may be called in the midst of a poll. By then an event
// or a completion may explain it better: some devices refuse posts once the peer has left.
[[gnu::noinline]] void ReliableConnection::mark_failed(const std::optional<Failure>& post_failure) {
  if (sends_.has_stopped()) return;
  sends_.stop();
  post_failure_ = post_failure;
  needs_visits_ = true;
  owner_.request_visit();
}

[[gnu::noinline]] void ReliableConnection::attend(bool is_idle) {
  if (sends_.has_stopped()) {
    owner_.engine().cm_events().poll();
    poll();
    if (machine_.has_ended()) return;
    if (failure_ || !id_ || !behaviour_.disconnect_tells_cause) return end_after_failure();
    // The adapter flushes, and refuses posts, a moment before rdma_cm says why.
    needs_visits_ = false;
    return owner_.engine().deadlines().set(liveness_deadline_, Clock::now() + wait_for_cause);
  }
  if (!is_idle) return;
  signal_unsignalled();
  if (sends_.is_empty())
    on_delivery(delivery_.ask(sends_.has_unconfirmed(),
                              user_.peer_may_refuse() || server_may_be_accepting()));
}

void ReliableConnection::end_after_failure() {
  if (post_failure_) return fail(Failure(*post_failure_));
  step(Input::queue_pair_failed);
}

// Watching the peer.

void ReliableConnection::set_keepalive(Clock::duration keepalive) {
  liveness_.set_keepalive(keepalive);
  if (!sends_.has_stopped()) schedule_check(Clock::now());
}

void ReliableConnection::signal_unsignalled() {
  if (sends_.unsignalled() != 0 && !sends_.has_probe_in_flight()) post_probe(false);
}

[[gnu::noinline]] void ReliableConnection::post_probe(bool as_read) {
  if (sends_.has_stopped()) return;
  sends_.post_probe(as_read);
  // Work requests that are in flight keep the time that they have been stalled for. Without a
  // send_timeout they had no limit, and the probe brings one.
  if (!sends_.has_stopped() && !liveness_.has_send_timeout()) watch_requests();
}

[[gnu::noinline]] void ReliableConnection::watch_requests() {
  const Clock::time_point now = Clock::now();
  liveness_.watch_requests(now, activity());
  schedule_check(now);
}

void ReliableConnection::schedule_check(Clock::time_point now) {
  Clock::time_point next = liveness_.next_check(now);
  if (behaviour_.hides_rnr && liveness_.watches_requests()) {
    next = std::min(next, now + PathEvidence::sampling_period);
  }
  owner_.engine().deadlines().set(liveness_deadline_, next);
}

void ReliableConnection::check_liveness() {
  if (sends_.has_stopped() && !needs_visits_) return end_after_failure();
  poll();
  if (sends_.has_stopped()) return;
  const Clock::time_point now = Clock::now();
  Liveness::Activity seen = activity();
  delivery_.amend(seen);
  const Liveness::Verdict verdict = liveness_.check(now, seen);
  if (!liveness_.watches_requests()) sends_.report_next_post();
  if (verdict == Liveness::Verdict::stalled) {
    const bool only_probe = sends_.retired() == sends_.enlisted();
    return fail(verbs::explained(
        [&] { return explain_stall(liveness_.stall_limit(), only_probe, investigate()); }));
  }
  if (liveness_.last_progress() == now || !seen.requests_in_flight) {
    evidence_.note_progress();
  } else if (behaviour_.hides_rnr) {
    evidence_.note_stall(now);
  }
  schedule_check(now);
  if (!sends_.expects_completion()) signal_unsignalled();
  if (machine_.state() == State::confirming && server_may_be_accepting()) {
    sends_.post_nudge();
  }
  // A disconnect that is under way needs no probe.
  if (verdict != Liveness::Verdict::probe || !is_open() || sends_.has_probe_in_flight()) return;

  const bool client_has_sent =
      role_ == Role::client || messages_received_ != 0 || sends_.enlisted() != 0;
  const bool may_probe_first =
      behaviour_.server_may_probe_first && now - established_at_ >= wait_before_servers_first_probe;
  if (behaviour_.client_sends_first && !client_has_sent && !may_probe_first) return;
  // Where the peer acknowledges each work request, any that is in flight is as good as a probe.
  if (behaviour_.completion_is_local || !sends_.expects_completion()) {
    post_probe(delivery_.probes_with_read());
  }
}

Liveness::Activity ReliableConnection::activity() const noexcept {
  return {
      .requests_retired = sends_.retired() + sends_.probes_retired(),
      .signs_of_life = sends_.confirmed() + messages_received_,
      .requests_in_flight = sends_.expects_completion(),
      .probe_in_flight = sends_.has_probe_in_flight(),
  };
}

// The end.

void ReliableConnection::disconnect() {
  is_disconnecting_ = true;
  step(Input::disconnect);
  needs_visits_ = !machine_.has_ended();
  owner_.request_visit();
}

void ReliableConnection::cancel_disconnect() {
  is_disconnecting_ = false;
  step(Input::disconnect_cancelled);
  delivery_.stop();
  needs_visits_ = sends_.has_stopped() && !machine_.has_ended();
}

void ReliableConnection::on_delivery(DeliveryCheck::Answer answer) {
  if (answer == DeliveryCheck::Answer::later) return;
  step(answer == DeliveryCheck::Answer::finished ? Input::drained : Input::drained_unconfirmed);
}

void ReliableConnection::on_socket_result(TcpMonitor::Result result) {
  // The driver flushes before it lets go of a socket that the peer has closed.
  if (result == TcpMonitor::Result::unproven) poll();
  if (sends_.has_stopped()) return;
  if (result == TcpMonitor::Result::lost) return step(Input::queue_pair_failed);
  if (result == TcpMonitor::Result::unproven) return on_delivery(delivery_.ask_without_socket());
  sends_.confirm(sends_.retired());
  if (result == TcpMonitor::Result::settled) step(Input::drained);
}

void ReliableConnection::fail(const Failure& failure) {
  if (!failure_ && !machine_.has_ended()) failure_ = failure;
  step(Input::failure);
  destroy_id();
  if (failure.code() == error::device_removed) {
    if (receives()) receives()->deregister();
    domain_.reset();
  }
}

void ReliableConnection::close() { step(Input::close); }

void ReliableConnection::step(Input input) {
  const verbs::Observing scope = tracer_.observe();
  switch (machine_.on(input)) {
    case TeardownMachine::Action::none:
      return;
    case TeardownMachine::Action::confirm_with_read:
      return post_probe(true);
    case TeardownMachine::Action::disconnect:
      // The id stays until the peer answers or the program closes, so a lost DREQ is sent again.
      stop_queue_pair(true);
      failure_.reset();
      if (sends_.has_unconfirmed()) {
        failure_.emplace(error::delivery_unknown,
                         to_string(info_.remote) + " allows no READ that could check the delivery");
      }
      return report_end({.cause = Ending::Cause::disconnected});
    case TeardownMachine::Action::drain_and_fail:
      return drain_and_fail(input == Input::peer_left);
    case TeardownMachine::Action::abort:
      stop_queue_pair(false);
      destroy_id();
      user_.on_end({.cause = Ending::Cause::closed});
      queues_->drop_receives();
      if (domain_ && domain_->is_default()) owner_.engine().spares().keep(domain_);
      return domain_.reset();
  }
}

// A peer whose work request was refused disconnects at once, and its event can overtake the flush.
// That event itself flushes nothing, except where errors only close.
void ReliableConnection::look_for_earlier_failure() {
  if (behaviour_.errors_only_close || machine_.has_ended()) return;
  poll();
  if (failure_) return;
  const bool flush_would_show = !queues_->shares_receives() && receives()->posted() != 0;
  if (flushed_unasked_ || (!flush_would_show && queues_->queue_pair()->has_failed())) {
    failure_ = explain_flush(investigate());
  }
}

void ReliableConnection::drain_and_fail(bool peer_left) {
  if (failure_)
    failure_ = with_link_state(*failure_, *domain_->device(), queues_->queue_pair()->port_number());
  const TcpMonitor::End socket = failure_ ? TcpMonitor::End() : delivery_.inspect_end();
  stop_queue_pair(true);
  destroy_id();

  // Work requests to a peer that has left go unanswered, but that says nothing about its host.
  if (peer_left && failure_ && failure_->code() == error::peer_unreachable) failure_.reset();
  FailureContext known = failure_context();
  known.stranded_bytes = socket.stranded_bytes;
  known.was_terminated = socket.was_terminated;
  evidence_.add_to_departure(known, *domain_->device());
  // When TCP gives up, the driver reports that as the peer's disconnect.
  if (!failure_ && socket.is_recent && socket.stranded_bytes != 0) {
    failure_ = explain_stranded_bytes(known);
  }
  // Where errors only close, a flush is all that shows of the peer's leaving until DISCONNECTED.
  const bool in_order = !failure_ && (peer_left || behaviour_.errors_only_close);
  if (!failure_) failure_ = in_order ? explain_departure(known) : explain_flush(investigate());
  report_end({
      .cause = in_order ? Ending::Cause::peer_left : Ending::Cause::failed,
      .failure = failure_->code(),
      .lost_transfers = sends_.retired() != sends_.enlisted(),
  });
}

void ReliableConnection::report_end(Ending ending) {
  ending.delivery_in_doubt = sends_.has_unconfirmed();
  ended_unproven_ =
      is_disconnecting_ && error_for(ending, OperationKind::disconnect, Begun::before_the_end) ==
                               error::delivery_unknown;
  user_.on_end(ending);
}

void ReliableConnection::stop_queue_pair(bool keep_completions) noexcept {
  sends_.stop();
  needs_visits_ = false;
  liveness_deadline_.clear();
  delivery_.stop();
  if (queues_->queue_pair() == nullptr) return;
  // A reset ends the connection at once. After an orderly close the queue pair moves no more bytes,
  // and only destroying it waits.
  const bool cuts_off = failure_ || sends_.retired() != sends_.enlisted();
  const bool waits = behaviour_.destroy_waits_for_close &&
                     (!cuts_off || failure_of([&] { queues_->queue_pair()->move_to_error(); }));
  std::optional<Failure> untold;
  if (id_) {
    // Both ends call it. On iWARP it fails if the peer was first.
    untold = failure_of([&] { tracer_.call("rdma_disconnect", [&] { id_->disconnect(); }); });
    tracer_.state(*queues_->queue_pair());
  }
  if (waits) tracer_.note_later_call("ibv_destroy_qp");
  queues_->stop(keep_completions, waits ? to_string(info_.remote) : "");
  // Destroying the id tells the peer too.
  if (untold) destroy_id();
}

void ReliableConnection::destroy_id() noexcept {
  if (!id_) return;
  owner_.engine().cm_events().unsubscribe(*id_);
  // A queue pair that the pool is destroying keeps its id, and may let go of it at any moment.
  const bool is_kept = id_.use_count() > 1;
  if (is_kept) tracer_.note_later_call("rdma_destroy_id");
  const verbs::Observing scope = is_kept ? verbs::Observing(nullptr) : tracer_.observe();
  id_.reset();
}

FailureContext ReliableConnection::failure_context() const {
  FailureContext context{
      .peer = info_.remote,
      .limits = limits_,
      .device = behaviour_,
  };
  user_.add_to(context);
  return context;
}

FailureContext ReliableConnection::investigate() const {
  FailureContext context = failure_context();
  for (std::uint64_t number = sends_.retired(); number != sends_.enlisted(); ++number) {
    const FailedWorkRequest request = user_.describe(number);
    const bool is_protocols = request.kind == OperationKind::other;
    context.largest_transfer =
        is_protocols ? SIZE_MAX : std::max(context.largest_transfer, request.size);
    context.awaits_a_receive |= is_protocols || request.takes_a_receive;
  }
  evidence_.add_to(context, *domain_->device());
  return context;
}

Connection::NativeHandle ReliableConnection::native_handle() const noexcept {
  const verbs::QueuePair* queue_pair = queues_->queue_pair();
  return {id_ ? id_->get() : nullptr, queue_pair != nullptr ? queue_pair->get() : nullptr};
}

}  // namespace asio_rdma::detail
