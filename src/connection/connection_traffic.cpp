// What a connection does while it is up: operations, completions and probes.

#include "connection/connection_state.hpp"

namespace asio_rdma::detail {

[[gnu::flatten]] void ConnectionState::start_transfer(Transfer& operation) {
  const Lock lock = begin(operation);
  if (machine_.state() != State::open) [[unlikely]]
    return turn_down(operation);
  sends_->push(operation);
  // While handlers run and the adapter is busy anyway, what they begin is posted together.
  if (!in_handlers() || !sends_->has_in_flight()) post_waiting();
}

[[gnu::noinline]] void ConnectionState::turn_down(Transfer& operation) {
  complete(operation, machine_.has_ended() ? transfer_error_ : asio::error::shut_down);
}

[[gnu::flatten]] void ConnectionState::start_receive(Operation& operation) {
  const Lock lock = begin(operation);
  receives_.push(operation);
}

void ConnectionState::start_disconnect(Operation& operation) {
  const Lock lock = begin(operation);
  if (machine_.has_ended()) {
    // A program that has not heard of the peer's leaving would take success for proof of delivery.
    const bool in_doubt = perhaps_lost_ && !receives_.has_reported_end();
    return complete(operation, in_doubt ? transfer_error_ : disconnect_error_);
  }
  disconnects_.push(operation);
  step(Input::disconnect);
  request_visit();
}

void ConnectionState::start_wait_disconnect(Operation& operation) {
  const Lock lock = begin(operation);
  if (!machine_.has_ended()) return end_waits_.push(operation);
  perhaps_lost_ = false;
  complete(operation, wait_error_);
}

std::optional<Message> ConnectionState::try_receive() {
  const Lock held = lock();
  if (receives_.unread() == 0 && work_id_) {
    engine().completions().poll(*work_id_);
    // The caller may be spinning for the answer to a send that is still held back.
    if (sends_->has_waiting()) post_waiting();
  }
  return receives_.take();
}

void ConnectionState::cancel(Cancellation which) {
  receives_.cancel(which);
  cancel_in(end_waits_, which);
  cancel_in(disconnects_, which);
  if (disconnects_.empty()) {
    step(Input::disconnect_cancelled);
    if (socket_watch_) socket_watch_->stop();
  }
  if (!sends_) return;
  sends_->cancel(which);
  // What was behind a cancelled operation may be able to go now.
  if (sends_->has_waiting() || !disconnects_.empty()) request_visit();
}

[[gnu::flatten]] void ConnectionState::on_completion(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
    return on_failed_completion(completion);
  }
  const WorkId id(completion.wr_id);
  if (!id.is_receive()) {
    sends_->on_success(id.index());
    if (sends_->has_waiting() || !disconnects_.empty()) request_visit();
    return;
  }
  receives_.on_arrival(completion);
  sends_->note_message_from_peer();
  if (!established_) [[unlikely]]
    on_early_message();
}

[[gnu::noinline]] void ConnectionState::on_early_message() {
  if (is_server_ && !iwarp_ && !broken_ && statistics_.messages_received == 1) {
    tracer_.call("rdma_notify", [&] { id_->notify_established(); });
  }
}

// Only the first failure says anything. All that follows it is flushed.
[[gnu::noinline]] void ConnectionState::on_failed_completion(const ibv_wc& completion) {
  const WorkId id(completion.wr_id);
  // Soft-iWARP blames the request that it was transmitting when the peer's socket closed.
  const bool flushed = completion.status == IBV_WC_WR_FLUSH_ERR ||
                       (iwarp_ && !id.is_receive() && completion.status == IBV_WC_LOC_QP_OP_ERR);
  if (!flushed && !failure_) {
    const FailedRequest request = id.is_receive()
                                      ? FailedRequest{completion.status, true}
                                      : sends_->on_failure(id.index(), completion.status);
    failure_ = explain_failed_request(request, circumstances());
  }
  saw_failed_completion_ = true;
  break_off(std::nullopt);
}

// The end comes in a later step, since this may be called in the midst of a poll. By then an event
// or a completion may explain it better: some devices refuse posts once the peer has left.
void ConnectionState::break_off(const std::optional<Failure>& refusal) {
  if (std::exchange(broken_, true)) return;
  soon([this, refusal] {
    engine().cm_events().poll();
    if (work_id_) engine().completions().poll(*work_id_);
    if (saw_failed_completion_) return step(Input::queue_pair_failed);
    if (established_) return fail(*refusal);
    // The handshake still needs the queue pair and the id's events, or only its deadline ends it.
    failure_ = refusal;
    step(Input::queue_pair_failed);
  });
}

void ConnectionState::catch_up() {
  if (broken_) return;
  if (sends_->has_waiting()) post_waiting();
  if (!disconnects_.empty() && sends_->is_idle() && !broken_) on_drained();
}

void ConnectionState::on_drained() {
  if (socket_watch_ && (sends_->has_unconfirmed() || socket_watch_->is_waiting())) {
    return socket_watch_->await_acknowledgement();
  }
  step(sends_->has_unconfirmed() && can_read_ ? Input::drained_unconfirmed : Input::drained);
}

void ConnectionState::on_socket_news(SocketWatch::News news) {
  if (broken_) return;
  if (news == SocketWatch::News::acknowledged) return sends_->confirm();
  const bool needs_read = news == SocketWatch::News::unknown && can_read_;
  step(needs_read ? Input::drained_unconfirmed : Input::drained);
}

[[gnu::noinline]] void ConnectionState::post_waiting() {
  if (broken_) return;
  try {
    sends_->flush();
  } catch (const Failure& failure) {
    return break_off(failure);
  }
  if (!liveness_.watches_requests() && sends_->has_in_flight()) watch_requests();
}

void ConnectionState::post_probe(bool as_read) {
  try {
    sends_->post_probe(as_read);
  } catch (const Failure& failure) {
    return break_off(failure);
  }
  // Requests that are in flight already keep the time that they have been stalled for.
  if (!liveness_.watches_requests() || send_timeout_ == Clock::duration::zero()) watch_requests();
}

void ConnectionState::watch_requests() {
  const Clock::time_point now = Clock::now();
  liveness_.watch_requests(now, activity());
  engine().deadlines().set(liveness_deadline_, liveness_.next_check(now));
}

void ConnectionState::check_liveness() {
  if (broken_) return;
  const Clock::time_point now = Clock::now();
  Liveness::Activity seen = activity();
  if (socket_watch_) socket_watch_->amend(seen, now, liveness_.check_interval());
  const Liveness::Verdict verdict = liveness_.check(now, seen);
  if (verdict == Liveness::Verdict::stalled) {
    return fail(explain_stall(liveness_.stall_limit(), sends_->oldest_kind(), circumstances()));
  }
  engine().deadlines().set(liveness_deadline_, liveness_.next_check(now));
  if (verdict != Liveness::Verdict::probe) return;

  // On iWARP the client must send first. Elsewhere any request in flight is as good as a probe.
  const bool may_probe =
      iwarp_ ? !is_server_ || statistics_.messages_received != 0 || sends_->has_posted_anything()
             : !sends_->has_in_flight();
  // On iWARP a WRITE completes once TCP has it, even if the peer's host is dead. So it takes a
  // READ, or a look at the socket. A disconnect that is under way needs no probe.
  if (may_probe && disconnects_.empty()) post_probe(iwarp_ && can_read_ && !socket_watch_);
}

Liveness::Activity ConnectionState::activity() const noexcept {
  return {
      .requests_retired = sends_->requests_retired(),
      .signs_of_life = sends_->answers() + statistics_.messages_received,
      .requests_in_flight = sends_->has_in_flight(),
      .probe_in_flight = sends_->has_probe_in_flight(),
  };
}

Statistics ConnectionState::statistics() const noexcept {
  Statistics now = statistics_;
  now.waiting_operations = sends_ ? sends_->waiting_operations() : 0;
  now.posted_operations = sends_ ? sends_->posted_operations() : 0;
  now.unread_messages = receives_.unread();
  now.held_messages = receives_.pool() != nullptr ? receives_.pool()->lent() : 0;
  return now;
}

}  // namespace asio_rdma::detail
