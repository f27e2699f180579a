#include "engine/engine.hpp"

#include <unistd.h>

#include "engine/tracer.hpp"

namespace asio_rdma::detail {
namespace {

// A round is the visits that are due, and then the handlers. After either limit, the context's
// other handlers get their turn.
constexpr int rounds_per_turn = 64;
constexpr std::uint64_t handlers_per_turn = 256;

// exit() may have been called under the lock, by a trace callback or a signal handler.
constexpr std::chrono::seconds longest_wait_for_lock_at_exit{1};

}  // namespace

[[gnu::noinline]] void BackgroundWork::change(bool on) noexcept {
  Engine& engine = owner_.engine();
  is_on_ = on;
  if (on) {
    ++engine.background_work_;
    return engine.count_operation();
  }
  unlink();
  --engine.background_work_;
  engine.blocked_threads().wake(&owner_);
  if (--engine.pending_operations_ == 0) engine.request_turn();
}

Engine::Engine(asio::execution_context& context)
    : turn_source_(ContextExecutor{&context}),
      blocked_threads_(*this),
      cm_events_(*this),
      completions_(*this),
      blocking_calls_(*this),
      deadlines_(*this, {&context}),
      spinner_(completions_),
      trace_(trace_from_environment()) {
  static_cast<void>(verbs::out_of_memory());  // Made now, while there is memory for it.
}

ContextExecutor Engine::executor() {
  if (!turn_source_) throw Failure(asio::error::operation_aborted, "the context has shut down");
  return turn_source_->get_executor();
}

void Engine::make_progress() {
  take_work_over();
  flush_held_batch();
  for (std::size_t left = joint_steps_.size(); left != 0 && !joint_steps_.empty(); --left) {
    run_joint_step();
  }
  for (std::size_t left = ready_count_; left != 0 && first_ready_ != nullptr; --left) visit_next();
}

void Engine::visit_next() {
  IoObject& object = *std::exchange(first_ready_, first_ready_->next_ready_);
  --ready_count_;
  object.awaits_visit_ = false;
  try {
    object.on_visit();
  } catch (...) {
    object.request_visit();
    live_objects_.end_use(object);
    throw;
  }
  live_objects_.end_use(object);
}

void Engine::poll_everything() {
  cm_events_.poll_until_empty();
  blocking_calls_.poll();
  completions_.poll_all();
}

void Engine::with_engine(std::shared_ptr<Engine> other, std::function<void()> step) {
  assert_locked();
  if (other.get() == this) return step();
  joint_steps_.push_back({std::move(other), std::move(step)});
  request_turn();
}

[[gnu::noinline]] void Engine::run_joint_step() {
  JointStep joint = std::move(joint_steps_.front());
  joint_steps_.pop_front();
  mutex_.unlock();
  std::lock(mutex_, joint.other->mutex_);
  const Lock other(joint.other->mutex_, std::adopt_lock);
  std::exchange(joint.step, nullptr)();
}

[[gnu::noinline]] void Engine::post_turn() noexcept {
  is_attended_ = true;
  blocked_threads_.wake(nullptr);
  if (has_stopped_ || std::exchange(is_turn_posted_, true)) return;
  turn_source_->async_wait(Descriptor::wait_read, turn_memory_.for_handler([this](error_code) {
    run_turn([this] {
      is_turn_posted_ = false;
      if (has_pending_operations()) {
        spinner_.spin(has_progress_due() || has_handlers_due());
      } else if (is_watching() && blocked_threads_.empty()) {
        spinner_.rest();
      }
    });
  }));
}

// A blocked thread may be the only one at work, so a posted turn is not enough while there is one.
void Engine::pass_work_on() noexcept {
  const bool must_poll = spinner_.wants_turn();
  if (must_poll || has_progress_due()) blocked_threads_.wake(nullptr);
  const bool has_work =
      (must_poll && (has_pending_operations() || (is_watching() && blocked_threads_.empty()))) ||
      has_progress_due() || has_handlers_due();
  if (has_work && !is_turn_posted_) post_turn();
  is_attended_ = is_turn_posted_ && blocked_threads_.empty();
}

[[gnu::noinline]] void Engine::resume() noexcept {
  if (!has_stopped_) context_work_.hold(true);
  spinner_.wake();
  request_turn();
}

[[gnu::flatten]] void Engine::run_due_work() {
  const std::uint64_t last_handler = handlers_called_ + handlers_per_turn;
  for (int round = 0; round < rounds_per_turn && handlers_called_ < last_handler; ++round) {
    make_progress();
    if (has_handlers_due()) {
      call_handlers(last_handler);
      // What the handlers began may be complete already, and looking costs no system call.
      if (!has_progress_due() && !has_handlers_due()) completions_.poll_unarmed();
    }
    if (!has_progress_due() && !has_handlers_due()) break;
  }
  live_objects_.sweep();
  while (pending_operations_ == background_work_ && !awaiting_idleness_.empty()) {
    BackgroundWork& work = awaiting_idleness_.front();
    work.unlink();
    work.on_idle_();
  }
  update_waits();
  pass_work_on();
}

// The engine waits in Asio meanwhile, so the context's other threads go on if a handler takes long.
void Engine::call_handlers(std::uint64_t last) {
  struct Scope {
    ~Scope() {
      --engine.threads_in_handlers_;
      engine.take_work_over();
      engine.flush_held_batch();
    }
    Engine& engine;
  };
  // A turn that is posted starts the waits too, on whichever thread is free.
  const bool is_covered = is_turn_posted_ && blocked_threads_.empty();
  if (!is_covered) update_waits();
  ++threads_in_handlers_;
  const Scope scope{*this};
  std::uint64_t end = handlers_queued();
  if (has_stopped_ || !gate_.try_close()) return;
  Operation* operation = &handlers_.pop();
  if (!is_covered) pass_work_on();
  for (;; operation = &handlers_.pop()) {
    ++handlers_called_;
    try {
      const Unlocked unlocked(mutex_);
      operation->finish(*operation, &gate_);
    } catch (...) {
      --pending_operations_;
      throw;
    }
    --pending_operations_;
    if (handlers_called_ >= end) {
      // What a handler began may have completed at once, and then needs no round of its own.
      if (!has_handlers_due() || first_ready_ != nullptr || held_batch_ != nullptr || end >= last)
        return;
      end = handlers_queued();
    }
    if (has_stopped_ || !gate_.try_close()) return;
  }
}

void Engine::update_waits() {
  context_work_.hold(has_pending_operations());
  if (is_watching() && !has_stopped_) {
    watches_.start_waiting();
    deadlines_.start_waiting();
  } else {
    watches_.stop_waiting();
    deadlines_.stop_waiting();
  }
}

void Engine::stop() {
  has_stopped_ = true;
  spares_->close();
  const Failure failure = verbs::aborted("the context was destroyed");
  live_objects_.for_each_retained([&](IoObject& object) { object.wind_up(failure); });
  blocked_threads_.wait_until([this] { return background_work_ == 0; }, nullptr);
  live_objects_.for_each_retained([&](IoObject& object) { object.fail(failure); });
}

void Engine::stop_at_exit() {
  const Clock::time_point limit = Clock::now() + longest_wait_for_lock_at_exit;
  while (!mutex_.try_lock()) {
    if (Clock::now() > limit) return;
    std::this_thread::yield();
  }
  const Lock held(mutex_, std::adopt_lock);
  // What the callback refers to may be gone by now, so it is neither called nor destroyed.
  std::construct_at(&trace_);
  exiting_thread_ = std::this_thread::get_id();
  if (!has_stopped_) stop();
}

void Engine::rest_if_exiting() noexcept {
  if (exiting_thread_ == std::thread::id() || exiting_thread_ == std::this_thread::get_id()) return;
  mutex_.unlock();
  for (;;) ::pause();
}

void Engine::shut_down() {
  TraceCallback trace;
  const Lock held = lock();
  if (!turn_source_) return;
  // The adapters stop first, since the handlers often own the buffers.
  if (!has_stopped_) stop();
  while (has_progress_due() || has_handlers_due()) {
    make_progress();
    if (!has_handlers_due()) continue;
    Operation& operation = handlers_.pop();
    ++handlers_called_;
    without_lock([&] { operation.finish(operation, nullptr); });
    --pending_operations_;
  }
  live_objects_.sweep();
  cm_events_.close();
  completions_.close();
  blocking_calls_.close();
  deadlines_.close();
  turn_source_.reset();
  // Destroyed after the lock is released, like every function of the user's.
  trace = std::exchange(trace_, nullptr);
}

}  // namespace asio_rdma::detail
