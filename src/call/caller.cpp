#include "call/caller.hpp"

#include "internals.hpp"

namespace asio_rdma::detail::calls {

void Caller::start(CallOperation& call) {
  if (refusal_) return common_.pending.finish(call, refusal_);
  if (common_.peer.max_calls != 0 && !common_.peer.takes_head(call.head.size())) {
    return common_.pending.finish(call, asio::error::message_size);
  }
  waiting_.push(call);
  admit();
}

void Caller::on_hello() {
  waiting_.for_each([this](CallOperation& call) {
    if (common_.peer.takes_head(call.head.size())) return;
    waiting_.remove(call);
    common_.pending.finish(call, asio::error::message_size);
  });
  admit();
}

void Caller::admit() {
  while (!waiting_.empty()) {
    if (free_.empty()) {
      if (exchanges_.size() == common_.peer.max_calls) return;
      free_.push_back(exchanges_.emplace_back(exchanges_.size()));
    }
    Exchange& exchange = free_.front();
    exchange.unlink();
    exchange.operation = &waiting_.pop();
    exchange.operation->exchange = &exchange;
    common_.due.push_back(exchange);
    ++open_;
  }
}

bool Caller::is_unsent(const CallOperation& call) noexcept {
  return call.exchange == nullptr || !static_cast<const OwnCall*>(call.exchange)->is_sent;
}

void Caller::give_up(CallOperation& call, error_code error) {
  if (call.exchange == nullptr) {
    waiting_.remove(call);
    return common_.pending.finish(call, error);
  }
  auto& exchange = static_cast<OwnCall&>(*call.exchange);
  if (!exchange.is_sent) {
    free(exchange, error);
    return admit();
  }
  finish(exchange, error);
  exchange.flags = error == asio::error::timed_out ? is_late : 0;
  common_.due.push_back(exchange);
}

void Caller::write_frame(Exchange& due, Frame& frame, Now& now) {
  auto& exchange = static_cast<OwnCall&>(due);
  if (std::exchange(exchange.is_sent, true)) {
    return frame.set(Header{Kind::cancel, exchange.flags, exchange.id});
  }
  exchange.number = sent_++;
  exchange.outgoing.size = 0;
  const Clock::time_point deadline = exchange.operation->expiry;
  const std::chrono::nanoseconds left = std::max(deadline, now()) - now();
  const auto time_left = deadline == never ? UINT64_MAX : static_cast<std::uint64_t>(left.count());
  if (!frame.set(Kind::call, exchange, common_.peer, time_left)) BodySender::offer(exchange);
}

Caller::OwnCall& Caller::find(const Header& header) {
  const std::size_t id = header.id;
  OwnCall* const exchange = id < exchanges_.size() ? &exchanges_[id] : nullptr;
  if (exchange == nullptr || !exchange->is_sent) violate("it answered the unknown id {}", id);
  return *exchange;
}

void Caller::on_reply(const Header& header, asio::const_buffer frame) {
  OwnCall& exchange = find(header);
  if (exchange.has_large_reply) violate("it repeated its reply to the id {}", exchange.id);
  ReceivedPointer received = unpack(header, frame, common_.own);
  const bool is_whole = has_its_body(*received);
  exchange.has_large_reply = !is_whole;

  if (auto* const call = static_cast<CallOperationWith<Reply>*>(exchange.operation)) {
    Received& reply = *(Internals::received(call->result) = std::move(received));
    if (call->size != 0 && reply.body.size() <= call->size) {
      const asio::mutable_buffer room = asio::buffer(call->segments.front(), reply.body.size());
      if (is_whole) asio::buffer_copy(room, reply.body);
      reply.body = room;
    }
    if (!is_whole) fetch_body(exchange, reply);
  }
  if (!is_whole) return;
  free(exchange, {});
  admit();
}

void Caller::fetch_body(Exchange& exchange, Received& reply) {
  CallOperation& call = *exchange.operation;
  const std::size_t size = reply.body.size();
  if (!has_its_body(reply)) {
    if (size > max_allocation_) return give_up(call, asio::error::message_size);
    reply.storage.reset(new (std::nothrow) std::byte[size]);
    if (!reply.storage) return give_up(call, asio::error::no_memory);
    reply.body = {reply.storage.get(), size};
    call.set_segments({&reply.body, 1});
  }
  common_.sender.stop(exchange.outgoing);
  exchange.incoming.size = size;
  common_.receiver.start(exchange.incoming, call);
}

void Caller::on_end(const Header& header) {
  const bool was_late = (header.flags & is_late) != 0;
  free(find(header), was_late ? error_code(asio::error::timed_out) : error::call_dropped);
  admit();
}

void Caller::on_drain(std::uint64_t taken) {
  if (refusal_) violate("it repeated its DRAIN");
  if (taken > sent_) violate("its DRAIN counts {} calls, more than were made", taken);
  refusal_ = error::draining;
  common_.pending.finish_all(waiting_, refusal_);
  for (OwnCall& exchange : exchanges_) {
    if (!exchange.is_sent || exchange.number >= taken) free(exchange, refusal_);
  }
}

void Caller::end(error_code error, error_code for_later_ones) noexcept {
  // The promise of `draining` outlasts the peer's close.
  if (!refusal_ || error == asio::error::operation_aborted) refusal_ = for_later_ones;
  common_.pending.finish_all(waiting_, error);
  for (OwnCall& exchange : exchanges_) free(exchange, error);
}

void Caller::finish(Exchange& exchange, error_code error) noexcept {
  if (exchange.operation == nullptr) return;
  common_.stop_bodies(exchange);
  --open_;
  common_.pending.finish(*std::exchange(exchange.operation, nullptr), error);
}

void Caller::free(OwnCall& exchange, error_code error) noexcept {
  finish(exchange, error);
  exchange.is_sent = exchange.has_large_reply = false;
  exchange.unlink();
  free_.push_front(exchange);
}

}  // namespace asio_rdma::detail::calls
