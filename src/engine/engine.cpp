#include "engine/engine.hpp"

#include <vector>

#include "engine/tracer.hpp"

namespace asio_rdma::detail {
namespace {

// After this many objects and jobs, the context's other handlers get their turn.
constexpr int steps_per_turn = 32;
constexpr int steps_with_polls = 8;

}  // namespace

Engine::Engine(asio::any_io_executor executor)
    : io_(std::move(executor)),
      cm_events_(*this),
      completions_(*this),
      deadlines_(*this, io_.executor),
      spinner_(*this),
      trace_(trace_from_environment()) {}

const asio::any_io_executor& Engine::executor() const {
  if (shut_down_) throw Failure(asio::error::operation_aborted, "the context has shut down");
  return io_.executor;
}

void Engine::retain(IoObject& object) { objects_.emplace(&object, object.shared_from_this()); }

void Engine::release(IoObject& object) noexcept { objects_.erase(&object); }

void Engine::add_ready(IoObject& object) noexcept {
  object.next_ready_ = nullptr;
  (first_ready_ == nullptr ? first_ready_ : last_ready_->next_ready_) = &object;
  last_ready_ = &object;
  post_turn();
}

void Engine::defer(std::function<void()> job) {
  // Nothing would run it, and it may own an object that owns this engine.
  if (!io_.executor) return;
  jobs_.push_back(std::move(job));
  post_turn();
}

void Engine::fail_all(const Failure& failure) {
  std::vector<std::shared_ptr<IoObject>> objects;
  objects.reserve(objects_.size());
  for (const auto& entry : objects_) objects.push_back(entry.second);
  for (const auto& object : objects) object->fail(failure);
}

void Engine::post_turn() {
  if (!turn_follows_ && !turn_posted_) post_turn_for_handlers();
}

[[gnu::noinline]] void Engine::post_turn_for_handlers() {
  turn_posted_ = true;
  post_turn([this] { turn_posted_ = false; });
}

void Engine::finish_turn(Lock& held) {
  try {
    // Waiting before the handlers run lets other threads go on if one of them takes long.
    if (has_pending_operations()) start_waiting();
    for (int step = 0; step < steps_per_turn && has_due_work(); ++step) {
      if (!jobs_.empty()) {
        run_job(held);
      } else {
        visit(held, Operation::Ending::call_handler);
      }
      // What the handlers began may be complete already, and looking costs no system call.
      if (!has_due_work() && step < steps_with_polls) {
        const TurnFollows scope(*this);
        completions_.poll_unarmed();
      }
    }
  } catch (...) {
    if (!held) held.lock();
    leave_turn();
    throw;
  }
  leave_turn();
}

void Engine::leave_turn() {
  if (has_due_work()) post_turn();
  if (!has_pending_operations()) stop_waiting();
}

void Engine::run_job(Lock& held) {
  {
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    held.unlock();
    job();
  }
  held.lock();
}

[[gnu::flatten]] void Engine::visit(Lock& held, Operation::Ending ending) {
  IoObject& object = *std::exchange(first_ready_, first_ready_->next_ready_);
  object.catch_up();
  OperationQueue<> due = std::exchange(object.finished_, {});
  const std::size_t taken = due.size();
  if (taken == 0) return end_visit(object, due, taken);

  // Another thread of the context may take the other objects meanwhile.
  if (has_due_work()) post_turn();
  object.in_handlers_ = true;
  ++visits_in_handlers_;
  held.unlock();
  try {
    while (!due.empty()) {
      Operation& operation = due.pop();
      operation.finish(operation, ending);
    }
  } catch (...) {
    held.lock();
    end_visit(object, due, taken);
    throw;
  }
  held.lock();
  end_visit(object, due, taken);
}

void Engine::end_visit(IoObject& object, OperationQueue<>& not_called, std::size_t taken) {
  const TurnFollows scope(*this);
  pending_operations_ -= taken - not_called.size();
  not_called.append(object.finished_);
  object.finished_ = not_called;
  if (std::exchange(object.in_handlers_, false)) --visits_in_handlers_;
  post_held_batch();
  object.catch_up();
  if (!object.finished_.empty()) return add_ready(object);
  const std::shared_ptr<IoObject> perhaps_the_last = std::move(object.self_while_visited_);
}

[[gnu::noinline]] void Engine::resume() {
  spinner_.wake();
  start_waiting();
}

void Engine::start_waiting() {
  cm_events_.start_waiting();
  completions_.start_waiting();
  deadlines_.start_waiting();
  spinner_.start_waiting();
}

void Engine::stop_waiting() {
  cm_events_.stop_waiting();
  completions_.stop_waiting();
  deadlines_.stop_waiting();
}

void Engine::shut_down() {
  TraceCallback trace;
  Lock held = lock();
  if (std::exchange(shut_down_, true)) return;

  // The adapter stops first, since the handlers often own the buffers.
  fail_all(Failure(asio::error::operation_aborted, "the context was destroyed"));
  while (has_due_work()) {
    if (!jobs_.empty()) {
      run_job(held);
    } else {
      visit(held, Operation::Ending::discard);
    }
  }
  cm_events_.close();
  deadlines_.close();
  io_.executor = {};
  // Destroyed after the lock is released, like every function of the user's.
  trace = std::exchange(trace_, nullptr);
}

}  // namespace asio_rdma::detail
