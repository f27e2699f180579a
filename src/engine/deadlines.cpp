#include "engine/deadlines.hpp"

#include "engine/engine.hpp"

namespace asio_rdma::detail {

[[gnu::noinline]] void Deadlines::set(Deadline& deadline, Clock::time_point time) {
  deadline.clear();
  if (time == never) return;
  deadline.time_ = time;
  set_.insert(deadline);
  if (engine_.has_pending_operations()) start_waiting();
}

[[gnu::noinline]] void Deadlines::wait_for_earliest() {
  if (!timer_) return;
  timer_expiry_ = set_.begin()->time_;
  timer_->expires_at(timer_expiry_);
  timer_->async_wait([this](error_code error) {
    if (!error) engine_.run_turn([this] { on_timer(); });
  });
}

void Deadlines::stop_waiting() {
  if (std::exchange(timer_expiry_, never) != never && timer_) timer_->cancel();
}

void Deadlines::on_timer() {
  stop_waiting();
  const Clock::time_point now = Clock::now();
  const auto is_due = [&] { return !set_.empty() && set_.begin()->time_ <= now; };
  // The context may have been idle or stalled, and what a deadline waits for may be here by now.
  if (is_due()) engine_.poll_everything();
  while (is_due()) {
    Deadline& deadline = *set_.begin();
    deadline.clear();
    deadline.on_expiry_();
  }
}

}  // namespace asio_rdma::detail
