#pragma once

#include <asio_rdma/trace.hpp>
#include <deque>
#include <functional>
#include <memory>
#include <typeindex>
#include <unordered_map>

#include "engine/blocking_calls.hpp"
#include "engine/cm_events.hpp"
#include "engine/completions.hpp"
#include "engine/deadlines.hpp"
#include "engine/io_object.hpp"
#include "engine/live_objects.hpp"
#include "engine/own_handler.hpp"
#include "engine/spares.hpp"
#include "engine/spinner.hpp"

namespace asio_rdma::detail {

/// Work that handlers pile up, and that is cheaper in one call.
class Batch {
 public:
  virtual void flush_batch() noexcept = 0;

 protected:
  ~Batch() = default;
};

/// The scheduler of all this library's objects on one execution context.
///
/// One mutex guards it and all of them. It works in turns. A turn begins when Asio reports a
/// readable channel or a due timer, gathers what has happened, and then calls the handlers that
/// became due, without the lock. It waits in Asio only while an operation is pending, so that
/// `run()` can return.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  explicit Engine(asio::any_io_executor executor);

  [[nodiscard]] Mutex& mutex() noexcept { return mutex_; }
  [[nodiscard]] Lock lock() { return Lock(mutex_); }
  /// For the lock's holder.
  template <class Call>
  auto without_lock(Call call) {
    const Unlocked unlocked(mutex_);
    return call();
  }
  void assert_locked() const noexcept { mutex_.assert_held(); }

  /// Throws once the context has shut down.
  [[nodiscard]] const asio::any_io_executor& executor() const;

  /// Has Asio start a turn soon. Does nothing once the context has shut down.
  template <class Gather>
  void post_turn(Gather gather) {
    if (!shut_down_) post_own(io_, [this, gather] { run_turn(gather); });
  }

  [[nodiscard]] BlockingCalls& blocking_calls() noexcept { return guarded(blocking_calls_); }
  [[nodiscard]] CmEvents& cm_events() noexcept { return guarded(cm_events_); }
  [[nodiscard]] Completions& completions() noexcept { return guarded(completions_); }
  [[nodiscard]] Deadlines& deadlines() noexcept { return guarded(deadlines_); }
  [[nodiscard]] LiveObjects& live_objects() noexcept { return guarded(live_objects_); }
  [[nodiscard]] Spares& spares() noexcept { return *spares_; }
  [[nodiscard]] Spinner& spinner() noexcept { return guarded(spinner_); }
  [[nodiscard]] CancellationTickets& tickets() noexcept { return guarded(tickets_); }
  [[nodiscard]] Watches& watches() noexcept { return guarded(watches_); }
  [[nodiscard]] TraceCallback& trace() noexcept { return trace_; }

  /// The context's one `T`, for what the layers above keep for each context.
  template <class T>
  T& local() {
    std::shared_ptr<void>& entry = guarded(locals_)[typeid(T)];
    if (!entry) entry = std::make_shared<T>();
    return *static_cast<T*>(entry.get());
  }

  [[nodiscard]] bool can_hold() const noexcept { return visits_in_handlers_ != 0; }
  /// While handlers run, lets one batch wait until they return or `flush_held_batch` is called.
  [[nodiscard]] bool hold(Batch& batch) noexcept {
    if (held_batch_ == &batch) return true;
    if (!can_hold()) return false;
    flush_held_batch();
    held_batch_ = &batch;
    return true;
  }
  void flush_held_batch() noexcept {
    if (held_batch_ != nullptr) std::exchange(held_batch_, nullptr)->flush_batch();
  }
  void forget(const Batch& batch) noexcept {
    if (held_batch_ == &batch) held_batch_ = nullptr;
  }

  void count_operation() {
    assert_locked();
    if (pending_operations_++ == 0) [[unlikely]]
      resume();
  }
  /// For an operation that has no handler.
  void uncount_operation() {
    assert_locked();
    if (--pending_operations_ == 0 && !turn_follows_) stop_waiting();
  }
  [[nodiscard]] bool has_pending_operations() const noexcept { return pending_operations_ != 0; }

  void add_ready(IoObject& object) noexcept;
  [[nodiscard]] bool has_due_work() const noexcept {
    return first_ready_ != nullptr || !joint_steps_.empty();
  }

  /// Runs `step` with this engine's lock and with `other`'s: now if they are the same, and
  /// otherwise in a later turn, where both can be taken together.
  void with_engine(std::shared_ptr<Engine> other, std::function<void()> step);

  /// Takes in what has arrived by now, as a deadline must before it blames anyone.
  void poll_everything();

  /// For when rdma_cm itself stops working.
  void fail_all(const Failure& failure);

  /// Where Asio's handlers enter. Takes the lock.
  template <class Gather>
  void run_turn(Gather gather) {
    const Lock held = lock();
    if (shut_down_) return;
    try {
      {
        const TurnFollows scope(*this);
        gather();
      }
      run_due_work();
    } catch (...) {
      leave_turn();
      // `gather` may have thrown before the timer and the polling were set going again.
      if (has_pending_operations()) start_waiting();
      throw;
    }
    leave_turn();
  }

  /// Stops every object, and destroys the pending handlers without calling them. Takes the lock.
  void shut_down();

 private:
  /// While it is known that the lock's holder goes on to run what is due, no turn need be posted.
  class TurnFollows {
   public:
    explicit TurnFollows(Engine& engine) noexcept : engine_(engine) {
      engine_.turn_follows_ = true;
    }
    TurnFollows(const TurnFollows&) = delete;
    TurnFollows& operator=(const TurnFollows&) = delete;
    ~TurnFollows() { engine_.turn_follows_ = false; }

   private:
    Engine& engine_;
  };

  class InHandlers {
   public:
    InHandlers(Engine& engine, IoObject& object) noexcept : engine_(engine), object_(object) {
      object_.in_handlers_ = true;
      ++engine_.visits_in_handlers_;
    }
    InHandlers(const InHandlers&) = delete;
    InHandlers& operator=(const InHandlers&) = delete;
    ~InHandlers() {
      object_.in_handlers_ = false;
      --engine_.visits_in_handlers_;
    }

   private:
    Engine& engine_;
    IoObject& object_;
  };

  struct JointStep {
    std::shared_ptr<Engine> other;
    std::function<void()> step;
  };

  template <class Part>
  Part& guarded(Part& part) noexcept {
    assert_locked();
    return part;
  }

  void run_due_work();
  /// Tells how many handlers it took.
  std::size_t visit(Operation::Ending ending);
  void leave_turn();
  void post_turn();
  void post_turn_for_handlers();
  void run_joint_step();
  std::size_t put_back(IoObject& object, Operation* not_called) noexcept;
  void end_visit(IoObject& object);
  void resume();
  void start_waiting();
  void stop_waiting();

  Mutex mutex_;
  IoExecutor io_;
  Watches watches_;
  CmEvents cm_events_;
  Completions completions_;
  BlockingCalls blocking_calls_;
  Deadlines deadlines_;
  Spinner spinner_;
  std::shared_ptr<Spares> spares_ = std::make_shared<Spares>();
  TraceCallback trace_;
  CancellationTickets tickets_;
  LiveObjects live_objects_;
  std::unordered_map<std::type_index, std::shared_ptr<void>> locals_;
  Batch* held_batch_ = nullptr;
  std::size_t visits_in_handlers_ = 0;

  IoObject* first_ready_ = nullptr;
  IoObject* last_ready_ = nullptr;
  std::deque<JointStep> joint_steps_;

  /// Counts an operation until its handler has returned, so a handler that starts the next one
  /// never lets the waits stop and start.
  std::size_t pending_operations_ = 0;
  bool turn_follows_ = false;
  bool turn_posted_ = false;
  bool shut_down_ = false;
};

/// The engine of the executor's context.
std::shared_ptr<Engine> engine_of(const asio::any_io_executor& executor);

/// Keeps the context running, as a pending operation does, for work that has no handler. It must
/// be off before the lock is last released.
class BackgroundWork {
 public:
  explicit BackgroundWork(Engine& engine) noexcept : engine_(engine) {}

  void set(bool on) {
    if (std::exchange(on_, on) == on) return;
    on ? engine_.count_operation() : engine_.uncount_operation();
  }

 private:
  Engine& engine_;
  bool on_ = false;
};

/// Calls `call` with the object's lock held. An empty handle gives the result's default.
template <class Object, class Call>
auto locked(const std::shared_ptr<Object>& object, Call call) {
  using Result = std::remove_cvref_t<std::invoke_result_t<Call, Object&>>;
  if (!object) return Result();
  struct Scope {
    ~Scope() { engine.live_objects().sweep(); }
    Engine& engine;
    Lock held;
  };
  const Scope scope{object->engine(), object->lock()};
  return static_cast<Result>(std::invoke(call, *object));
}

inline Lock IoObject::lock() const { return engine_->lock(); }

inline Lock IoObject::begin(Operation& operation) {
  Engine& engine = *engine_;
  if (operation.slot.is_connected()) {
    begin_cancellable(operation);
  } else {
    engine.mutex().lock();
    try {
      engine.count_operation();
    } catch (...) {
      engine.mutex().unlock();
      throw;
    }
  }
  return {engine.mutex(), std::adopt_lock};
}

inline void IoObject::revoke_ticket(Operation& operation) noexcept {
  if (operation.ticket != 0) engine_->tickets().revoke(operation);
}

inline void IoObject::complete_quietly(Operation& operation) noexcept {
  revoke_ticket(operation);
  finished_.push(operation);
  schedule();
}

inline void IoObject::complete(Operation& operation) noexcept {
  request_catch_up();
  complete_quietly(operation);
}

inline void IoObject::complete(Operation& operation, error_code error) noexcept {
  operation.error = error;
  complete(operation);
}

inline void IoObject::request_visit() noexcept {
  request_catch_up();
  schedule();
}

inline void IoObject::schedule() noexcept {
  engine_->assert_locked();
  if (scheduled_) return;
  scheduled_ = true;
  if (!retained_) [[unlikely]]
    engine_->live_objects().keep(*this);
  engine_->add_ready(*this);
}

}  // namespace asio_rdma::detail
