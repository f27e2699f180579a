#include "engine/spinner.hpp"

#include "engine/engine.hpp"
#include "internals.hpp"

namespace asio_rdma::detail {
namespace {

// Each turn costs an epoll_wait. This many polls outweigh it, and still take only microseconds.
constexpr std::size_t polls_per_turn = 256;

}  // namespace

void set_polling(const IoExecutor& io, Polling polling) {
  const std::shared_ptr<Engine> engine = engine_of(io.executor);
  const Lock lock = engine->lock();
  engine->spinner().set_mode(polling);
}

void Spinner::set_mode(Polling polling) {
  spin_ = Internals::spin(polling);
  wake();
  if (engine_.has_pending_operations()) start_waiting();
}

void Spinner::start_waiting() {
  if (posted_) return;
  const Completions& completions = engine_.completions();
  if (is_enabled() ? asleep_ || completions.queue_count() == 0 : !completions.has_unarmed()) return;
  engine_.post_turn([this] { spin(); });
  posted_ = true;
}

void Spinner::spin() {
  posted_ = false;
  Completions& completions = engine_.completions();
  if (!is_enabled()) {
    if (!completions.poll_unarmed()) completions.arm_all();
    return;
  }
  const std::size_t queues = completions.queue_count();
  if (!engine_.has_pending_operations() || queues == 0) return;

  // This turn was posted before the last one's handlers ran, so what they posted waits behind it.
  const bool follows_handlers = std::exchange(follows_handlers_, false) || engine_.has_due_work();
  for (std::size_t polls = 0; polls < (follows_handlers ? 1 : polls_per_turn); polls += queues) {
    if (completions.poll_all()) return wake();
  }

  if (spin_ == Clock::duration::max()) return;
  if (engine_.has_due_work()) return wake();
  const Clock::time_point now = Clock::now();
  idle_since_ = std::min(idle_since_, now);
  if (now - idle_since_ < spin_) return;
  asleep_ = true;
  if (completions.arm_all()) wake();
}

}  // namespace asio_rdma::detail
