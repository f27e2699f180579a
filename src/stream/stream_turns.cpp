// When a stream's handlers run: their queue, cancellation and deadlines.

#include "engine/own_handler.hpp"
#include "stream/stream_state.hpp"

namespace asio_rdma::detail {
namespace {

// A write is complete at once, and its handler often begins the next. Running such a chain in one
// turn is what lets small writes merge. After this many, the context's other handlers get theirs.
constexpr int stream_handlers_per_turn = 64;

}  // namespace

Lock StreamState::begin(Operation& operation, OperationKind direction) {
  if (operation.slot.is_connected()) allow_cancellation(operation, *this);
  Lock held(mutex_);
  operation.kind = direction;
  ++(direction == OperationKind::read ? pending_reads_ : pending_writes_);
  return held;
}

void StreamState::complete(Operation& operation, error_code error) noexcept {
  operation.error = error;
  finished_.push(operation);
}

void StreamState::lock_and_cancel(Cancellation which) {
  const Lock held(mutex_);
  const auto abort = [this](Operation& each) { complete(each, asio::error::operation_aborted); };
  which.take_from(reads_.operations, abort);
  which.take_from(writes_.operations, abort);
  if (which.effects_allowed) {
    which.take_from(closes_.operations, abort);
    which.take_from(connects_.operations, abort);
    if (phase_ == Phase::connecting && connects_.operations.empty()) begin_closing();
  }
  leave_call();
}

void StreamState::leave_call() {
  advance();
  if (!finished_.empty() && !calling_) post_handlers();
}

void StreamState::leave_handler(Lock& held) {
  advance();
  if (!finished_.empty() && !calling_) call_handlers(held);
}

void StreamState::post_handlers() {
  calling_ = true;
  post_own(io_, [self = shared_from_this()] {
    Lock held(self->mutex_);
    self->call_handlers(held);
  });
}

void StreamState::call_handlers(Lock& held) {
  calling_ = true;
  const auto leave = [&] {
    calling_ = false;
    if (!finished_.empty()) post_handlers();
  };
  for (int count = 0; count < stream_handlers_per_turn && !finished_.empty(); ++count) {
    Operation& operation = finished_.pop();
    --(operation.kind == OperationKind::read ? pending_reads_ : pending_writes_);
    held.unlock();
    try {
      operation.finish(operation, Operation::Ending::call_handler);
    } catch (...) {
      held.lock();
      leave();
      throw;
    }
    held.lock();
  }
  leave();
}

void StreamState::adjust_timer() {
  const Clock::time_point next =
      std::min({connects_.deadline(), reads_.deadline(), writes_.deadline(), closes_.deadline(),
                phase_ == Phase::lingering ? linger_end_ : never});
  if (std::exchange(timer_expiry_, next) == next || !timer_) return;
  timer_->expires_at(next);
  if (next == never) return;
  timer_->async_wait([self = shared_from_this()](error_code error) {
    if (error) return;
    Lock held(self->mutex_);
    self->expire();
    self->leave_handler(held);
  });
}

void StreamState::expire() {
  const Clock::time_point now = Clock::now();
  const auto time_out = [&](auto& waiting) {
    const bool is_due = waiting.deadline() <= now;
    if (is_due) complete_all(waiting, asio::error::timed_out);
    return is_due;
  };
  const bool cut_short = time_out(writes_);
  bool expired = time_out(connects_) || cut_short;
  expired = time_out(reads_) || expired;
  expired = time_out(closes_) || expired;
  if (expired) {
    if (diagnostic_.empty()) diagnostic_ = "an operation was not complete by the stream's expiry";
    begin_closing();
  }
  // The peer must not take half of something for the whole.
  if (cut_short) end(asio::error::timed_out);
  if (phase_ == Phase::lingering && linger_end_ <= now) {
    fail(Failure(asio::error::timed_out,
                 std::to_string(protocol_->undelivered()) + " bytes were still undelivered after " +
                     to_string(options_.linger) + " (linger); the peer may not be reading"));
  }
}

}  // namespace asio_rdma::detail
