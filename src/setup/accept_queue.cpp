#include "setup/accept_queue.hpp"

namespace asio_rdma::detail {

void AcceptQueue::push(Operation& operation, std::shared_ptr<Engine> wanted, Adopt adopt) noexcept {
  ++accepts_begun_;
  has_named_another_context_ = has_named_another_context_ || wanted != owner_.shared_engine();
  const auto failure = failure_of([&] {
    std::list<Accept> added{{&operation, std::move(wanted), std::move(adopt)}};
    by_operation_.emplace(&operation, added.begin());
    accepts_.splice(accepts_.end(), added);
  });
  failure ? owner_.complete(operation, failure->code()) : owner_.request_visit();
}

void AcceptQueue::cancel(Cancellation which) noexcept {
  if (which.only == nullptr) return complete_all(asio::error::operation_aborted);
  const auto found = by_operation_.find(which.only);
  if (found != by_operation_.end()) complete(found->second, asio::error::operation_aborted);
}

void AcceptQueue::complete_all(error_code error) noexcept {
  while (!accepts_.empty()) complete(accepts_.begin(), error);
}

void AcceptQueue::fail_all(const Failure& failure) {
  for (const Accept& accept : accepts_) {
    failure_of([&] {
      accept.adopt({.engine = owner_.shared_engine(),
                    .on_named_context = accept.wanted == owner_.shared_engine(),
                    .failure = failure});
    });
  }
  complete_all(failure.code());
}

void AcceptQueue::complete(std::list<Accept>::iterator accept, error_code error) noexcept {
  owner_.complete(*accept->operation, error);
  by_operation_.erase(accept->operation);
  accepts_.erase(accept);
}

void AcceptQueue::serve(std::optional<Listener>& listener) {
  while (!awaits_other_lock_) {
    std::shared_ptr<Engine> target = next_target(listener);
    if (!target) break;
    awaits_other_lock_ = true;
    owner_.with_engine(target, [this, &listener, target] {
      awaits_other_lock_ = false;
      // The program may have cancelled or closed while no lock was
      // held.
      if (next_target(listener) == target) hand_over(*listener);
      owner_.request_visit();
    });
  }
  listener->advance(demand());
}

std::shared_ptr<Engine> AcceptQueue::next_target(std::optional<Listener>& listener) const {
  const ServerHandshake* handshake = listener ? listener->next_finished() : nullptr;
  if (handshake == nullptr || accepts_.empty()) return nullptr;
  return handshake->engine_for(accepts_.front().wanted);
}

void AcceptQueue::hand_over(Listener& listener) {
  const Accept& accept = accepts_.front();
  error_code error;
  const auto thrown = failure_of(
      [&] { error = accept.adopt(listener.take_finished()->take_result(accept.wanted)); });
  complete(accepts_.begin(), thrown ? thrown->code() : error);
}

// A queue pair's completion queue is fixed when it is made, but which accept will get it is not
// known until its client answers. Sharing a context's queue is cheaper than one that can move, so
// that is done while the program has shown that it stays on the listener's context.
Listener::Demand AcceptQueue::demand() const {
  if (accepts_.empty()) return {};
  const std::shared_ptr<Engine>& named = accepts_.front().wanted;
  if (!connections_can_move_) return {accepts_.size(), named, named};
  if (has_named_another_context_) return {accepts_.size()};
  return {accepts_.size(), named, accepts_begun_ > 1 ? named : nullptr};
}

}  // namespace asio_rdma::detail
