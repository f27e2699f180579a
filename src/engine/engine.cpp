#include "engine/engine.hpp"

#include "engine/tracer.hpp"

namespace asio_rdma::detail {
namespace {

// After this many visits, the context's other handlers get their turn.
constexpr int visits_per_turn = 64;
// After this many handlers, a turn looks for no further completions.
constexpr std::size_t handlers_with_polls = 256;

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

[[gnu::flatten]] void Engine::run_due_work() {
  // Waiting before the handlers run lets other threads go on if one of them takes long.
  if (has_pending_operations()) start_waiting();
  for (std::size_t left = joint_steps_.size(); left != 0 && !joint_steps_.empty(); --left) {
    run_joint_step();
  }
  std::size_t handlers = 0;
  for (int visits = 0; visits < visits_per_turn && first_ready_ != nullptr; ++visits) {
    handlers += visit(Operation::Ending::call_handler);
    // What the handlers began may be complete already, and looking costs no system call.
    if (first_ready_ == nullptr && handlers <= handlers_with_polls) {
      const TurnFollows scope(*this);
      completions_.poll_unarmed();
    }
  }
}

void Engine::leave_turn() {
  live_objects_.sweep();
  if (has_due_work()) post_turn();
  has_pending_operations() ? watches_.start_waiting() : stop_waiting();
}

[[gnu::noinline]] void Engine::run_joint_step() {
  JointStep joint = std::move(joint_steps_.front());
  joint_steps_.pop_front();
  mutex_.unlock();
  std::lock(mutex_, joint.other->mutex_);
  const Lock other(joint.other->mutex_, std::adopt_lock);
  std::exchange(joint.step, nullptr)();
}

std::size_t Engine::visit(Operation::Ending ending) {
  IoObject& object = *std::exchange(first_ready_, first_ready_->next_ready_);
  try {
    if (object.catch_up_ == IoObject::CatchUp::around_handlers) object.catch_up();
  } catch (...) {
    end_visit(object);
    throw;
  }
  const std::size_t taken = object.finished_.size();
  Operation* next = object.finished_.release();
  if (next != nullptr) {
    try {
      const InHandlers scope(*this, object);
      // Another thread of the context may take the other objects meanwhile.
      if (first_ready_ != nullptr && !turn_posted_) post_turn();
      const Unlocked unlocked(mutex_);
      do {
        Operation& operation = *std::exchange(next, next->next);
        operation.finish(operation, ending);
      } while (next != nullptr);
    } catch (...) {
      pending_operations_ -= taken - put_back(object, next);
      end_visit(object);
      throw;
    }
    pending_operations_ -= taken;
  }
  end_visit(object);
  return taken;
}

[[gnu::noinline]] std::size_t Engine::put_back(IoObject& object, Operation* not_called) noexcept {
  OperationQueue<> due;
  while (not_called != nullptr) due.push(*std::exchange(not_called, not_called->next));
  const std::size_t count = due.size();
  due.append(object.finished_);
  object.finished_ = due;
  return count;
}

void Engine::end_visit(IoObject& object) {
  constexpr auto none = IoObject::CatchUp::none;
  if (object.catch_up_ != none || held_batch_ != nullptr || !object.finished_.empty()) {
    const TurnFollows scope(*this);
    flush_held_batch();
    if (std::exchange(object.catch_up_, none) != none) object.catch_up();
    if (object.catch_up_ != none || !object.finished_.empty()) return add_ready(object);
  }
  object.scheduled_ = false;
  if (!object.retained_) [[unlikely]]
    live_objects_.let_go(object);
}

[[gnu::noinline]] void Engine::resume() {
  spinner_.wake();
  start_waiting();
}

[[gnu::noinline]] void Engine::start_waiting() {
  watches_.start_waiting();
  deadlines_.start_waiting();
  spinner_.start_waiting();
}

[[gnu::noinline]] void Engine::stop_waiting() {
  watches_.stop_waiting();
  deadlines_.stop_waiting();
}

void Engine::shut_down() {
  TraceCallback trace;
  const Lock held = lock();
  if (std::exchange(shut_down_, true)) return;

  spares_->close();
  // The adapter stops first, since the handlers often own the buffers.
  fail_all(Failure(asio::error::operation_aborted, "the context was destroyed"));
  while (has_due_work()) {
    joint_steps_.empty() ? static_cast<void>(visit(Operation::Ending::discard)) : run_joint_step();
  }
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
