#include "engine/engine.hpp"

#include "engine/tracer.hpp"

namespace asio_rdma::detail {
namespace {

// After this many visits, the context's other handlers get their turn.
constexpr int steps_per_turn = 32;
constexpr int steps_with_polls = 8;

}  // namespace

Engine::Engine(asio::any_io_executor executor)
    : io_(std::move(executor)),
      cm_events_(*this),
      completions_(*this),
      blocking_calls_(*this),
      deadlines_(*this, io_.executor),
      spinner_(*this),
      trace_(trace_from_environment()) {
  static_cast<void>(verbs::out_of_memory());  // Made now, while there is memory for it.
}

const asio::any_io_executor& Engine::executor() const {
  if (shut_down_) throw Failure(asio::error::operation_aborted, "the context has shut down");
  return io_.executor;
}

void Engine::add_ready(IoObject& object) noexcept {
  object.next_ready_ = nullptr;
  (first_ready_ == nullptr ? first_ready_ : last_ready_->next_ready_) = &object;
  last_ready_ = &object;
  post_turn();
}

void Engine::with_engine(std::shared_ptr<Engine> other, std::function<void()> step) {
  assert_locked();
  if (other.get() == this) return step();
  joint_steps_.push_back({std::move(other), std::move(step)});
  post_turn();
}

void Engine::poll_everything() {
  cm_events_.poll_until_empty();
  blocking_calls_.poll();
  completions_.poll_all();
}

void Engine::fail_all(const Failure& failure) {
  for (const auto& object : live_objects_.retained()) object->fail(failure);
}

void Engine::post_turn() {
  if (!turn_follows_ && !turn_posted_) post_turn_for_handlers();
}

[[gnu::noinline]] void Engine::post_turn_for_handlers() {
  turn_posted_ = true;
  post_turn([this] { turn_posted_ = false; });
}

void Engine::run_due_work(Lock& held) {
  // Waiting before the handlers run lets other threads go on if one of them takes long.
  if (has_pending_operations()) start_waiting();
  for (int step = 0; step < steps_per_turn && has_due_work(); ++step) {
    run_next(held, Operation::Ending::call_handler);
    // What the handlers began may be complete already, and looking costs no system call.
    if (!has_due_work() && step < steps_with_polls) {
      const TurnFollows scope(*this);
      completions_.poll_unarmed();
    }
  }
}

void Engine::run_next(Lock& held, Operation::Ending ending) {
  if (joint_steps_.empty()) [[likely]]
    return visit(held, ending);
  run_joint_step(held);
}

void Engine::leave_turn() {
  live_objects_.sweep();
  if (has_due_work()) post_turn();
  has_pending_operations() ? watches_.start_waiting() : stop_waiting();
}

[[gnu::noinline]] void Engine::run_joint_step(Lock& held) {
  JointStep joint = std::move(joint_steps_.front());
  joint_steps_.pop_front();
  held.unlock();
  Lock other(joint.other->mutex_, std::defer_lock);
  std::lock(held, other);
  std::exchange(joint.step, nullptr)();
}

[[gnu::flatten]] void Engine::visit(Lock& held, Operation::Ending ending) {
  IoObject& object = *std::exchange(first_ready_, first_ready_->next_ready_);
  OperationQueue<> due;
  std::size_t taken = 0;
  try {
    object.catch_up();
    due = std::exchange(object.finished_, {});
    taken = due.size();
    if (taken != 0) {
      // Another thread of the context may take the other objects meanwhile.
      if (has_due_work()) post_turn();
      object.in_handlers_ = true;
      ++visits_in_handlers_;
      held.unlock();
      while (!due.empty()) {
        Operation& operation = due.pop();
        operation.finish(operation, ending);
      }
      held.lock();
    }
  } catch (...) {
    if (!held) held.lock();
    end_visit(object, due, taken);
    throw;
  }
  end_visit(object, due, taken);
}

void Engine::end_visit(IoObject& object, OperationQueue<>& not_called, std::size_t taken) {
  const TurnFollows scope(*this);
  pending_operations_ -= taken - not_called.size();
  if (!not_called.empty()) [[unlikely]] {
    not_called.append(object.finished_);
    object.finished_ = not_called;
  }
  if (std::exchange(object.in_handlers_, false)) --visits_in_handlers_;
  flush_held_batch();
  object.revisit_ = false;
  object.catch_up();
  if (object.revisit_ || !object.finished_.empty()) return add_ready(object);
  object.scheduled_ = false;
  if (!object.retained_) live_objects_.let_go(object);
}

[[gnu::noinline]] void Engine::resume() {
  spinner_.wake();
  start_waiting();
}

void Engine::start_waiting() {
  watches_.start_waiting();
  deadlines_.start_waiting();
  spinner_.start_waiting();
}

void Engine::stop_waiting() {
  watches_.stop_waiting();
  deadlines_.stop_waiting();
}

void Engine::shut_down() {
  TraceCallback trace;
  Lock held = lock();
  if (std::exchange(shut_down_, true)) return;

  // The adapter stops first, since the handlers often own the buffers.
  fail_all(Failure(asio::error::operation_aborted, "the context was destroyed"));
  while (has_due_work()) run_next(held, Operation::Ending::discard);
  live_objects_.sweep();
  cm_events_.close();
  completions_.close();
  blocking_calls_.close();
  deadlines_.close();
  io_.executor = {};
  // Destroyed after the lock is released, like every function of the user's.
  trace = std::exchange(trace_, nullptr);
}

}  // namespace asio_rdma::detail
