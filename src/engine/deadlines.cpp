#include "engine/deadlines.hpp"

#include "engine/engine.hpp"

namespace asio_rdma::detail {

// Only a turn touches Asio's timer, since that allocates.
[[gnu::noinline]] void Deadlines::set(Deadline& deadline, Clock::time_point time) noexcept {
  deadline.clear();
  if (time == never) return;
  if (time < earliest()) engine_.blocked_threads().wake(nullptr);
  deadline.time_ = time;
  set_.insert(deadline);
  if (time < timer_expiry_ && engine_.is_watching()) engine_.request_turn();
}

[[gnu::noinline]] void Deadlines::wait_for_earliest() {
  timer_expiry_ = never;
  timer_->expires_at(earliest());
  timer_->async_wait([this](error_code error) {
    engine_.context_work().recount_wait();
    if (error) return;
    engine_.run_turn([this] {
      stop_waiting();
      expire(Clock::now());
    });
  });
  engine_.context_work().discount_wait();
  timer_expiry_ = earliest();
}

void Deadlines::stop_waiting() {
  if (std::exchange(timer_expiry_, never) != never && timer_) timer_->cancel();
}

bool Deadlines::expire(Clock::time_point now) {
  if (earliest() > now) return false;
  // The context may have been idle or stalled, and what a deadline waits for may be here by now.
  engine_.poll_everything();
  while (earliest() <= now) {
    Deadline& deadline = *set_.begin();
    deadline.clear();
    deadline.on_expiry_();
  }
  return true;
}

}  // namespace asio_rdma::detail
