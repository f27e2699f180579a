#pragma once

#include <asio_rdma/trace.hpp>
#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "engine/cm_events.hpp"
#include "engine/completions.hpp"
#include "engine/deadlines.hpp"
#include "engine/io_object.hpp"
#include "engine/own_handler.hpp"
#include "engine/spinner.hpp"

namespace asio_rdma::detail {

class SharedReceives;

/// Receives that wait to be posted in one call.
class ReceiveBatch {
 public:
  virtual void post_batch() noexcept = 0;

 protected:
  ~ReceiveBatch() = default;
};

/// Runs the RDMA objects of one execution context.
///
/// One mutex guards it and all of them; unless noted, its members need that lock. It works in
/// turns. A turn begins when Asio reports a readable channel or a due timer, gathers what has
/// happened, and then calls the handlers that became due, without the lock. It waits in Asio only
/// while an operation is pending, so that `run()` can return.
class Engine {
 public:
  /// The engine of the executor's context. Needs no lock.
  static std::shared_ptr<Engine> of(const asio::any_io_executor& executor);

  explicit Engine(asio::any_io_executor executor);

  [[nodiscard]] Mutex& mutex() noexcept { return mutex_; }
  [[nodiscard]] Lock lock() { return Lock(mutex_); }

  /// Throws once the context has shut down.
  [[nodiscard]] const asio::any_io_executor& executor() const;

  /// Has Asio start a turn soon. Does nothing once the context has shut down.
  template <class Gather>
  void post_turn(Gather gather) {
    if (!shut_down_) post_own(io_, [this, gather] { run_turn(gather); });
  }

  [[nodiscard]] CmEvents& cm_events() noexcept { return cm_events_; }
  [[nodiscard]] Completions& completions() noexcept { return completions_; }
  [[nodiscard]] Deadlines& deadlines() noexcept { return deadlines_; }
  [[nodiscard]] Spinner& spinner() noexcept { return spinner_; }
  [[nodiscard]] TraceCallback& trace() noexcept { return trace_; }
  [[nodiscard]] auto& shared_receives() noexcept { return shared_receives_; }

  /// While handlers run, lets one batch wait until they return or something is sent.
  [[nodiscard]] bool hold(ReceiveBatch& batch) noexcept {
    if (held_batch_ == &batch) return true;
    if (visits_in_handlers_ == 0) return false;
    post_held_batch();
    held_batch_ = &batch;
    return true;
  }
  void post_held_batch() noexcept {
    if (held_batch_ != nullptr) std::exchange(held_batch_, nullptr)->post_batch();
  }
  void forget(const ReceiveBatch& batch) noexcept {
    if (held_batch_ == &batch) held_batch_ = nullptr;
  }

  /// Keeps an object that holds resources alive, and known, until it is released.
  void retain(IoObject& object);
  void release(IoObject& object) noexcept;

  void count_operation() {
    if (pending_operations_++ == 0) [[unlikely]]
      resume();
  }
  [[nodiscard]] bool has_pending_operations() const noexcept { return pending_operations_ != 0; }

  void add_ready(IoObject& object) noexcept;

  /// Runs `job` in a turn, or at shutdown, without the lock.
  void defer(std::function<void()> job);

  /// For when rdma_cm itself stops working.
  void fail_all(const Failure& failure);

  /// Where Asio's handlers enter. Takes the lock.
  template <class Gather>
  void run_turn(Gather gather) {
    Lock held = lock();
    if (shut_down_) return;
    {
      const TurnFollows scope(*this);
      gather();
    }
    finish_turn(held);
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

  [[nodiscard]] bool has_due_work() const noexcept {
    return first_ready_ != nullptr || !jobs_.empty();
  }

  void finish_turn(Lock& held);
  void leave_turn();
  void post_turn();
  void post_turn_for_handlers();
  void run_job(Lock& held);
  void visit(Lock& held, Operation::Ending ending);
  void end_visit(IoObject& object, OperationQueue<>& not_called, std::size_t taken);
  void resume();
  void start_waiting();
  void stop_waiting();

  Mutex mutex_;
  IoExecutor io_;
  CmEvents cm_events_;
  Completions completions_;
  Deadlines deadlines_;
  Spinner spinner_;
  TraceCallback trace_;
  std::vector<std::weak_ptr<SharedReceives>> shared_receives_;
  ReceiveBatch* held_batch_ = nullptr;
  std::size_t visits_in_handlers_ = 0;

  std::unordered_map<const IoObject*, std::shared_ptr<IoObject>> objects_;
  IoObject* first_ready_ = nullptr;
  IoObject* last_ready_ = nullptr;
  std::deque<std::function<void()>> jobs_;

  /// Counts an operation until its handler has returned, so a handler that starts the next one
  /// never lets the waits stop and start.
  std::size_t pending_operations_ = 0;
  bool turn_follows_ = false;
  bool turn_posted_ = false;
  bool shut_down_ = false;
};

}  // namespace asio_rdma::detail
