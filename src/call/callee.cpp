#include "call/callee.hpp"

#include "internals.hpp"

namespace asio_rdma::detail::calls {
namespace {

error_code cause_in(std::uint8_t flags) noexcept {
  return (flags & is_late) != 0 ? error_code(asio::error::timed_out) : error::call_dropped;
}

error_code for_reply(error_code ending) noexcept {
  return ending == asio::error::eof ? asio::error::broken_pipe : ending;
}

}  // namespace

void Callee::on_call(const Header& header, asio::const_buffer frame, Now& now) {
  const std::size_t id = header.id;
  if (id >= common_.own.max_calls) violate("its call has the id {}, beyond max_calls", id);
  ReceivedPointer received = unpack(header, frame, common_.own);
  while (exchanges_.size() <= id) exchanges_.emplace_back(exchanges_.size());
  PeersCall& exchange = exchanges_[id];
  if (exchange.phase != Phase::unused && exchange.phase != Phase::closed) {
    violate("it repeated the id {} of an open call", id);
  }
  if (std::exchange(has_freed_an_id_, false)) common_.due.splice(common_.due.end(), withheld_);
  exchange.number = arrived_++;
  exchange.flags = 0;
  exchange.is_cancelled = exchange.is_body_taken = false;
  exchange.outgoing.size = 0;
  exchange.phase = refusal_ ? Phase::closed : Phase::queued;
  if (refusal_) return;

  const std::chrono::nanoseconds left(std::min<std::uint64_t>(header.time_left, INT64_MAX));
  Received& request = *(exchange.request = std::move(received));
  request.deadline = left.count() == 0 ? now() : expiry(now(), left);
  request.id = exchange.id;
  request.number = exchange.number;
  queued_.push_back(exchange);
  deliver(now);
}

void Callee::start_next_call(CallOperation& operation, Now& now) noexcept {
  if (refusal_) return common_.pending.finish(operation, refusal_);
  next_calls_.push(operation);
  deliver(now);
}

void Callee::deliver(Now& now) noexcept {
  while (!queued_.empty() && !next_calls_.empty()) {
    auto& exchange = static_cast<PeersCall&>(queued_.front());
    if (exchange.request->deadline <= now()) {
      exchange.flags = is_late;
      leave(exchange, Phase::ending, {});
      continue;
    }
    exchange.unlink();
    exchange.phase = Phase::held;
    ++held_;
    auto& operation = static_cast<CallOperationWith<Call>&>(next_calls_.pop());
    Internals::received(operation.result) = std::move(exchange.request);
    common_.pending.finish(operation);
  }
}

Callee::PeersCall& Callee::find(const Header& header) {
  const std::size_t id = header.id;
  if (id >= exchanges_.size() || exchanges_[id].phase == Phase::unused) {
    violate("it named the unknown id {}", id);
  }
  return exchanges_[id];
}

Callee::PeersCall* Callee::find(const Received& request) noexcept {
  PeersCall& exchange = exchanges_[request.id];
  return exchange.number == request.number ? &exchange : nullptr;
}

error_code Callee::obstacle_to(const PeersCall* exchange) const noexcept {
  if (exchange != nullptr && exchange->phase == Phase::held) return {};
  return ending_ ? ending_ : asio::error::already_started;
}

bool Callee::is_abandoned(const Received& request) noexcept {
  const PeersCall* const exchange = find(request);
  return ending_ || (exchange != nullptr && exchange->is_cancelled);
}

bool Callee::needs_call(const Received& request) noexcept {
  const PeersCall* const exchange = find(request);
  return exchange != nullptr && (exchange->phase == Phase::held || exchange->operation != nullptr);
}

void Callee::start_receive(const Received& request,
                           CallOperationWith<std::size_t>& receive) noexcept {
  PeersCall* const exchange = find(request);
  error_code obstacle = obstacle_to(exchange);
  if (!obstacle && exchange->is_body_taken) obstacle = asio::error::already_started;
  if (!obstacle && request.body.size() > receive.size) obstacle = asio::error::message_size;
  if (obstacle) return common_.pending.finish(receive, obstacle);

  exchange->is_body_taken = true;
  if (has_its_body(request)) {
    SegmentCursor(receive.segments).copy_in(request.body);
    receive.result = request.body.size();
    return common_.pending.finish(receive);
  }
  if (exchange->is_cancelled) return common_.pending.finish(receive, cause_in(exchange->flags));
  ++transfers_;
  exchange->receive = &receive;
  receive.exchange = exchange;
  exchange->incoming.size = request.body.size();
  common_.receiver.start(exchange->incoming, receive);
}

void Callee::start_reply(const Received& request, CallOperation& reply) noexcept {
  PeersCall* const exchange = find(request);
  if (const error_code obstacle = obstacle_to(exchange)) {
    return common_.pending.finish(reply, for_reply(obstacle));
  }
  if (!common_.peer.takes_head(reply.head.size())) {
    return common_.pending.finish(reply, asio::error::message_size);
  }
  if (exchange->receive != nullptr) stop_receive(*exchange, asio::error::operation_aborted);
  --held_;
  ++transfers_;
  exchange->operation = &reply;
  reply.exchange = exchange;
  exchange->phase = Phase::replying;
  exchange->is_cancelled ? leave(*exchange, Phase::ending, {}) : common_.due.push_back(*exchange);
}

void Callee::drop(ReceivedPointer& request) noexcept {
  PeersCall* const exchange = find(*request);
  if (exchange == nullptr) return;
  if (exchange->phase == Phase::held) leave(*exchange, Phase::ending, {});
  if (exchange->operation != nullptr) {
    static_cast<ReplyOperation*>(exchange->operation)->request = std::move(request);
  }
}

void Callee::write_frame(Exchange& due, Frame& frame) {
  auto& exchange = static_cast<PeersCall&>(due);
  if (exchange.phase == Phase::ending) {
    frame.set(Header{Kind::end, exchange.flags, exchange.id});
  } else if (frame.set(Kind::reply, exchange, common_.peer)) {
    being_sent_ = std::exchange(exchange.operation, nullptr);
  } else {
    exchange.phase = Phase::supplying;
    return BodySender::offer(exchange);
  }
  exchange.phase = Phase::closed;
}

void Callee::on_cancel(const Header& header) {
  PeersCall& exchange = find(header);
  if (std::exchange(exchange.is_cancelled, true)) {
    violate("it repeated its CANCEL of the id {}", exchange.id);
  }
  exchange.flags = header.flags & is_late;
  if (exchange.phase == Phase::held) {
    stop_receive(exchange, cause_in(exchange.flags));
  } else if (exchange.phase < Phase::ending) {
    leave(exchange, Phase::ending, {});
  }
}

void Callee::on_whole_body(CallOperation& operation) noexcept {
  auto& exchange = static_cast<PeersCall&>(*operation.exchange);
  if (operation.role == CallOperation::Role::reply) return leave(exchange, Phase::ending, {});
  static_cast<CallOperationWith<std::size_t>&>(operation).result = exchange.incoming.size;
  finish(exchange.receive, {});
}

void Callee::give_up(CallOperation& operation, error_code error) noexcept {
  if (operation.role == CallOperation::Role::next_call) {
    next_calls_.remove(operation);
    return common_.pending.finish(operation, error);
  }
  auto& exchange = static_cast<PeersCall&>(*operation.exchange);
  if (operation.role == CallOperation::Role::receive_body) return stop_receive(exchange, error);
  const bool was_late = error == asio::error::timed_out;
  if (was_late) error = {};
  if (&operation == being_sent_) return finish(being_sent_, error);
  exchange.flags = was_late ? is_late : 0;
  leave(exchange, Phase::ending, error);
}

std::uint64_t Callee::drain() noexcept {
  const std::uint64_t taken = queued_.empty() ? arrived_ : queued_.front().number;
  refusal_ = error::draining;
  common_.pending.finish_all(next_calls_, refusal_);
  for (PeersCall& exchange : exchanges_) {
    if (exchange.phase != Phase::unused && exchange.number >= taken) {
      leave(exchange, Phase::closed, {});
    }
  }
  return taken;
}

void Callee::end(error_code error, error_code for_later_ones) noexcept {
  ending_ = for_later_ones;
  if (!refusal_ || error == asio::error::operation_aborted) refusal_ = ending_;
  common_.pending.finish_all(next_calls_, error);
  finish(being_sent_, for_reply(error));
  for (PeersCall& exchange : exchanges_) {
    stop_receive(exchange, error);
    leave(exchange, Phase::closed, for_reply(error));
  }
}

void Callee::finish(CallOperation*& operation, error_code error) noexcept {
  if (operation == nullptr) return;
  --transfers_;
  common_.pending.finish(*std::exchange(operation, nullptr), error);
}

void Callee::stop_receive(PeersCall& exchange, error_code error) noexcept {
  common_.receiver.stop(exchange.incoming);
  finish(exchange.receive, error);
}

/// Ends what is pending for a call, in any phase.
void Callee::leave(PeersCall& exchange, Phase next, error_code outcome_of_reply) noexcept {
  if (exchange.phase == Phase::held) --held_;
  stop_receive(exchange, asio::error::operation_aborted);
  common_.sender.stop(exchange.outgoing);
  finish(exchange.operation, outcome_of_reply);
  exchange.request.reset();
  exchange.unlink();
  exchange.phase = next;
  if (next != Phase::ending) return;
  const bool can_wait = exchange.is_cancelled && std::exchange(has_freed_an_id_, true);
  (can_wait ? withheld_ : common_.due).push_back(exchange);
}

}  // namespace asio_rdma::detail::calls
