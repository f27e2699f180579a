#pragma once

#include <asio_rdma/trace.hpp>
#include <functional>
#include <list>
#include <memory>
#include <typeindex>
#include <unordered_map>

#include "engine/blocked_threads.hpp"
#include "engine/blocking_calls.hpp"
#include "engine/cm_events.hpp"
#include "engine/completions.hpp"
#include "engine/context_work.hpp"
#include "engine/deadlines.hpp"
#include "engine/io_object.hpp"
#include "engine/live_objects.hpp"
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

/// Keeps the context running, as a pending operation does, for work that has no handler. The end of
/// the context waits for it too. It must be off before the lock is last released.
class BackgroundWork : public AutoUnlinkHook {
 public:
  explicit BackgroundWork(IoObject& owner, std::function<void()> on_idle = {}) noexcept
      : owner_(owner), on_idle_(std::move(on_idle)) {}

  void set(bool on) noexcept {
    if (on != is_on_) change(on);
  }
  /// While the work is on: has `on_idle` called once no operation of the context is pending.
  inline void call_when_idle() noexcept;

 private:
  friend Engine;
  void change(bool on) noexcept;

  IoObject& owner_;
  std::function<void()> on_idle_;
  bool is_on_ = false;
};

/// The scheduler of all this library's objects on one execution context. One mutex guards it and
/// all of them.
///
/// It has two jobs. *Progress* is taking in events and completions, and visiting the objects that
/// they concern; any thread that holds the lock can make it. *Handlers* are called only in a turn,
/// which is a handler of Asio's, one by one and without the lock. Only a pending operation keeps
/// `run()` from returning.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  explicit Engine(asio::execution_context& context);

  /// Comes before any other use. Only the first call counts.
  void identify_context(const asio::any_io_executor& executor) {
    std::call_once(is_identified_, [&] { context_work_.identify(executor); });
  }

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
  [[nodiscard]] ContextExecutor executor();

  [[nodiscard]] BlockedThreads& blocked_threads() noexcept { return guarded(blocked_threads_); }
  [[nodiscard]] BlockingCalls& blocking_calls() noexcept { return guarded(blocking_calls_); }
  /// Needs no lock once `identify_context` has returned.
  [[nodiscard]] const ContextWork& context_work() const noexcept { return context_work_; }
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

  // Progress.

  /// Visits the objects that have asked for it by now.
  void make_progress();
  [[nodiscard]] bool has_progress_due() const noexcept {
    return first_ready_ != nullptr || !joint_steps_.empty();
  }
  /// Takes in what has arrived by now, as a deadline must before it blames anyone.
  void poll_everything();
  /// Runs `step` with this engine's lock and with `other`'s: now if they are the same, and
  /// otherwise later, when both can be taken together.
  void with_engine(std::shared_ptr<Engine> other, std::function<void()> step);

  /// Makes sure that some thread looks at the work that is due.
  void request_turn() noexcept {
    if (!is_attended_) post_turn();
  }
  /// The lock's holder will do the work that becomes due, until it calls `pass_work_on`.
  void take_work_over() noexcept { is_attended_ = true; }
  void pass_work_on() noexcept;
  /// Whether the engine waits in Asio, for when the context runs.
  [[nodiscard]] bool is_watching() const noexcept {
    return has_pending_operations() || context_work_.is_known();
  }

  // Handlers.

  void count_operation() noexcept {
    assert_locked();
    if (pending_operations_++ == 0) resume();
  }
  [[nodiscard]] bool has_pending_operations() const noexcept { return pending_operations_ != 0; }

  void queue_handler(Operation& operation) noexcept {
    handlers_.push(operation);
    request_turn();
  }
  /// For the first `count` of `operations`, which end with `last` and have no ticket.
  template <class Element>
  void queue_handlers(OperationQueue<Element>& operations, Operation& last,
                      std::size_t count) noexcept {
    handlers_.take_front_of(operations, last, count);
    request_turn();
  }
  /// Handlers are called in the order in which they were queued. These count from the start.
  [[nodiscard]] std::uint64_t handlers_called() const noexcept { return handlers_called_; }
  [[nodiscard]] std::uint64_t handlers_queued() const noexcept {
    return handlers_called_ + handlers_.size();
  }
  [[nodiscard]] bool has_handlers_due() const noexcept { return !handlers_.empty(); }
  /// Whether a handler is running on some thread. Requested visits follow when it returns.
  [[nodiscard]] bool is_in_handlers() const noexcept { return threads_in_handlers_ != 0; }

  /// While handlers run, lets one batch wait until they return or `flush_held_batch` is called.
  [[nodiscard]] bool hold(Batch& batch) noexcept {
    if (held_batch_ == &batch) return true;
    if (!is_in_handlers()) return false;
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

  /// Where Asio's handlers enter. Takes the lock.
  template <class Gather>
  void run_turn(Gather gather) {
    const Lock held = lock();
    if (has_stopped_) return;
    try {
      take_work_over();
      gather();
      run_due_work();
    } catch (...) {
      // The program may call run() again, and the next turn then does the rest.
      post_turn();
      throw;
    }
  }

  // The end.

  /// Closes the sockets, waits until the network has taken their bytes, and stops all other
  /// objects. No handler is called from then on. Takes the lock.
  void stop_at_exit();
  /// Never returns on another thread than one that has called `stop_at_exit`. A blocking call's
  /// error would most likely end that process by an exception, where TCP's call just stays blocked.
  void rest_if_exiting() noexcept;
  /// The same as `stop_at_exit`, and then it destroys the pending handlers.
  void shut_down();

 private:
  friend BackgroundWork;
  friend IoObject;

  struct JointStep {
    std::shared_ptr<Engine> other;
    std::function<void()> step;
  };

  template <class Part>
  Part& guarded(Part& part) noexcept {
    assert_locked();
    return part;
  }

  void add_ready(IoObject& object) noexcept {
    object.awaits_visit_ = true;
    object.next_ready_ = nullptr;
    live_objects_.add_use(object);
    (first_ready_ == nullptr ? first_ready_ : last_ready_->next_ready_) = &object;
    last_ready_ = &object;
    ++ready_count_;
    request_turn();
  }

  void post_turn() noexcept;
  void resume() noexcept;
  void run_due_work();
  void run_joint_step();
  void visit_next();
  void call_handlers(std::uint64_t last);
  void update_waits();
  void stop();

  Mutex mutex_;
  std::once_flag is_identified_;
  ContextWork context_work_;
  /// Never open. A wait on it completes at once, which posts a turn with no executor but the
  /// context. Empty after `shut_down`.
  std::optional<Descriptor> turn_source_;
  WaitMemory turn_memory_;
  Watches watches_;
  BlockedThreads blocked_threads_;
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

  IoObject* first_ready_ = nullptr;
  IoObject* last_ready_ = nullptr;
  std::size_t ready_count_ = 0;
  std::list<JointStep> joint_steps_;

  OperationQueue<> handlers_;
  HandlerGate gate_;
  std::uint64_t handlers_called_ = 0;
  std::size_t threads_in_handlers_ = 0;
  Batch* held_batch_ = nullptr;

  /// Counts an operation until its handler has returned, so a handler that starts the next one
  /// never lets the waits stop and start. `BackgroundWork` counts in both.
  std::size_t pending_operations_ = 0;
  std::size_t background_work_ = 0;
  AutoUnlinkList<BackgroundWork> awaiting_idleness_;

  /// Work that becomes due will be seen: by the lock's holder, or by a turn that is posted.
  bool is_attended_ = false;
  bool is_turn_posted_ = false;
  bool has_stopped_ = false;
  std::thread::id exiting_thread_;
};

/// The engine of the executor's context.
std::shared_ptr<Engine> engine_of(const asio::any_io_executor& executor);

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

inline void BackgroundWork::call_when_idle() noexcept {
  if (!is_linked()) owner_.engine().awaiting_idleness_.push_back(*this);
}

inline Lock IoObject::lock() const { return engine_->lock(); }

inline Lock IoObject::begin(Operation& operation) {
  Engine& engine = *engine_;
  operation.slot.is_connected() ? begin_cancellable(operation) : engine.mutex().lock();
  operation.is_blocking() ? static_cast<void>(operation.ticket = UINT32_MAX)
                          : engine.count_operation();
  return {engine.mutex(), std::adopt_lock};
}

inline void IoObject::revoke_ticket(Operation& operation) noexcept {
  if (operation.ticket != 0) engine_->tickets().revoke(operation);
}

inline void IoObject::complete_quietly(Operation& operation) noexcept {
  if (operation.ticket != 0) {
    if (operation.is_blocking()) {
      operation.ticket = 0;
      return engine_->blocked_threads().wake(this);
    }
    revoke_ticket(operation);
  }
  engine_->queue_handler(operation);
}

inline void IoObject::complete(Operation& operation) noexcept {
  request_visit();
  complete_quietly(operation);
}

inline void IoObject::complete(Operation& operation, error_code error) noexcept {
  operation.error = error;
  complete(operation);
}

inline void IoObject::request_visit() noexcept {
  engine_->assert_locked();
  if (!awaits_visit_) engine_->add_ready(*this);
}

}  // namespace asio_rdma::detail
