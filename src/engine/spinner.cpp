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
  engine->pass_work_on();
  engine->blocked_threads().wake(nullptr);
}

void Spinner::set_mode(Polling polling) {
  spin_ = Internals::spin(polling);
  wake();
}

bool Spinner::spin(bool has_other_work) {
  if (!wants_turn()) return false;
  if (!is_enabled()) return completions_.poll_unarmed() || completions_.arm_all();

  // This turn was posted before the last one's handlers ran, so what they posted waits behind it.
  const bool is_short = std::exchange(follows_handlers_, false) || has_other_work;
  bool found = false;
  for (std::size_t polls = 0; !found && polls < (is_short ? 1 : polls_per_turn);
       polls += completions_.queue_count()) {
    found = completions_.poll_all();
  }
  if (!found && !has_other_work && spin_ != Clock::duration::max()) {
    const Clock::time_point now = Clock::now();
    idle_since_ = std::min(idle_since_, now);
    asleep_ = now - idle_since_ >= spin_;
    found = asleep_ && completions_.arm_all();
  }
  if (found || has_other_work) wake();
  return found;
}

}  // namespace asio_rdma::detail
