#pragma once

#include <asio_rdma/detail/executor.hpp>
#include <asio_rdma/detail/operation.hpp>
#include <functional>
#include <memory>

#include "engine/cancellation.hpp"
#include "engine/clock.hpp"
#include "engine/mutex.hpp"
#include "engine/operation_queue.hpp"
#include "engine/watch.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma::detail {

class Engine;

using verbs::Failure;
using verbs::failure_of;

/// The state behind a public I/O object. It owns its parts outright, and `LiveObjects` keeps it.
/// The inline members are defined in engine.hpp.
class IoObject : public std::enable_shared_from_this<IoObject>, public AutoUnlinkHook {
 public:
  explicit IoObject(std::shared_ptr<Engine> engine) noexcept : engine_(std::move(engine)) {}
  IoObject(const IoObject&) = delete;
  IoObject& operator=(const IoObject&) = delete;
  virtual ~IoObject() = default;

  [[nodiscard]] Engine& engine() const noexcept { return *engine_; }
  [[nodiscard]] const std::shared_ptr<Engine>& shared_engine() const noexcept { return engine_; }
  [[nodiscard]] WatchList& watches() noexcept { return watches_; }

  [[nodiscard]] inline Lock lock() const;

  /// Takes the lock, and charge of `operation`, which must later be given to `complete`.
  [[nodiscard]] inline Lock begin(Operation& operation);

  /// Queues the handler, with the error that the operation has, and requests a visit. The handler
  /// never runs inside this call.
  inline void complete(Operation& operation) noexcept;
  inline void complete(Operation& operation, error_code error) noexcept;
  /// The same without the visit.
  inline void complete_quietly(Operation& operation) noexcept;
  /// For an operation that nothing can cancel any more.
  inline void revoke_ticket(Operation& operation) noexcept;

  /// With the lock: makes the engine's progress until the blocking `operation` is complete.
  void await(Operation& operation);
  /// The same until `limit`, and at least for one look. Tells whether `operation` is complete.
  bool await_until(const Operation& operation, Clock::time_point limit);
  /// Cancels the blocking `operation`, which then gives `would_block`, if that has no effect.
  void refuse_to_block(Operation& operation);

  template <class Element>
  void complete_all(OperationQueue<Element>& operations, error_code error) noexcept {
    while (!operations.empty()) complete(operations.pop(), error);
  }

  /// `operations` must hold all the object's pending operations for which `is_queued` is true.
  template <class Element, class Predicate>
  void cancel_in(OperationQueue<Element>& operations, Cancellation which,
                 Predicate is_queued) noexcept {
    if (which.only == nullptr) return complete_all(operations, asio::error::operation_aborted);
    if (!is_queued(*which.only)) return;
    operations.remove(*which.only);
    complete(*which.only, asio::error::operation_aborted);
  }
  /// For a queue that holds all those of one kind.
  template <class Element>
  void cancel_in(OperationQueue<Element>& operations, Cancellation which,
                 OperationKind kind) noexcept {
    cancel_in(operations, which, [kind](const Operation& each) { return each.kind == kind; });
  }

  /// Has the engine call `on_visit` soon. A request from a handler, or from `on_visit` itself, is
  /// served after the handlers that are due by then.
  inline void request_visit() noexcept;

  /// `Engine::with_engine`, for a step that needs this object to exist until then.
  void with_engine(std::shared_ptr<Engine> other, std::function<void()> step);

  virtual void cancel(Cancellation which) = 0;

  /// Gives up: lets go of the device and of Asio, completes all operations, and calls `release`.
  virtual void fail(const Failure& failure) = 0;
  /// The context or the process is ending. An object that has bytes to deliver begins its orderly
  /// end instead of failing, and holds `BackgroundWork` until that is over.
  virtual void wind_up(const Failure& failure) { fail(failure); }

 protected:
  /// No part of the object is on the stack, so this is where parts are destroyed, and where work is
  /// done that is cheaper in bulk.
  virtual void on_visit() {}

  /// From `retain` to `release` the engine keeps the object, and ends it when the context ends.
  void retain() noexcept;
  void release() noexcept;

 private:
  friend Engine;
  friend class LiveObjects;

  /// Returns with the mutex held.
  void begin_cancellable(Operation& operation);

  std::shared_ptr<Engine> engine_;
  WatchList watches_;
  IoObject* next_ready_ = nullptr;
  /// Set and cleared by `LiveObjects` alone.
  std::shared_ptr<IoObject> self_;
  /// Why it must live: one for being retained, and one for each visit or step that is not over.
  std::uint32_t uses_ = 0;
  bool is_retained_ = false;
  bool awaits_visit_ = false;
};

/// Completes an operation that no `IoObject` has begun.
void complete_alone(const IoExecutor& io, Operation& operation, error_code error);

/// Runs the steps before `IoObject::begin`, which may allocate. If they fail, it completes
/// `operation` with that error, and gives false.
template <class Steps>
[[nodiscard]] bool prepare(const IoExecutor& io, Operation& operation, Steps steps) {
  const std::optional<Failure> failure = failure_of(steps);
  if (failure) complete_alone(io, operation, failure->code());
  return !failure;
}

}  // namespace asio_rdma::detail
