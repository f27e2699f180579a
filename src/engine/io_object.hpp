#pragma once

#include <asio_rdma/detail/executor.hpp>
#include <asio_rdma/detail/operation.hpp>
#include <boost/intrusive/list_hook.hpp>
#include <functional>
#include <memory>

#include "engine/cancellation.hpp"
#include "engine/mutex.hpp"
#include "engine/operation_queue.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma::detail {

class Engine;

using verbs::Failure;
using verbs::failure_of;

/// The state behind a public I/O object. It owns its parts outright, and `LiveObjects` keeps it.
///
/// Its finished operations queue here until the engine visits it and calls their handlers: in
/// order, and on one thread at a time. The inline members are defined in engine.hpp.
class IoObject : public std::enable_shared_from_this<IoObject>,
                 public boost::intrusive::list_base_hook<
                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  explicit IoObject(std::shared_ptr<Engine> engine) noexcept : engine_(std::move(engine)) {}
  IoObject(const IoObject&) = delete;
  IoObject& operator=(const IoObject&) = delete;
  virtual ~IoObject() = default;

  [[nodiscard]] Engine& engine() const noexcept { return *engine_; }
  [[nodiscard]] const std::shared_ptr<Engine>& shared_engine() const noexcept { return engine_; }

  [[nodiscard]] inline Lock lock() const;

  /// Takes the lock, and charge of `operation`, which must later be given to `complete`.
  [[nodiscard]] inline Lock begin(Operation& operation);

  /// Queues the handler, with the error that the operation has. It never runs inside this call.
  inline void complete(Operation& operation) noexcept;
  inline void complete(Operation& operation, error_code error) noexcept;
  /// The same without the `catch_up` that `complete` requests.
  inline void complete_quietly(Operation& operation) noexcept;
  /// For the first `count` of `operations`, which end with `last` and have no ticket.
  template <class Element>
  void complete_quietly(OperationQueue<Element>& operations, Operation& last,
                        std::size_t count) noexcept {
    finished_.take_front_of(operations, last, count);
    schedule();
  }
  /// For an operation that nothing can cancel any more.
  inline void revoke_ticket(Operation& operation) noexcept;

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

  /// Has the engine call `catch_up`, and the handlers that are due.
  inline void request_visit() noexcept;
  /// The same for an object that is being visited, or has handlers due.
  void request_catch_up() noexcept { catch_up_ = CatchUp::around_handlers; }
  /// For an object that must look whether its handlers have left it idle: a `catch_up` that only
  /// follows them. One that they have given work can withdraw it.
  void request_idle_check() noexcept {
    if (catch_up_ == CatchUp::none) catch_up_ = CatchUp::after_handlers;
  }
  void withdraw_idle_check() noexcept {
    if (catch_up_ == CatchUp::after_handlers) catch_up_ = CatchUp::none;
  }

  /// Whether this object's handlers are running. A requested `catch_up` follows them.
  [[nodiscard]] bool in_handlers() const noexcept { return in_handlers_; }
  /// The operations whose handlers are due.
  [[nodiscard]] const OperationQueue<>& finished() const noexcept { return finished_; }

  virtual void cancel(Cancellation which) = 0;

  /// Gives up: lets go of the device and of Asio, completes all operations, and calls `release`.
  virtual void fail(const Failure& failure) = 0;

 protected:
  /// On request, runs before and after the handlers. No part of the object is on the stack then, so
  /// this is where parts are destroyed, and where work is done that is cheaper in bulk.
  virtual void catch_up() {}

  /// From `retain` to `release` the engine keeps the object, and fails it when the context ends.
  void retain() noexcept;
  void release() noexcept;

 private:
  friend Engine;
  friend class LiveObjects;

  enum class CatchUp : std::uint8_t { none, after_handlers, around_handlers };

  /// Returns with the mutex held.
  void begin_cancellable(Operation& operation);
  inline void schedule() noexcept;

  std::shared_ptr<Engine> engine_;
  OperationQueue<> finished_;
  IoObject* next_ready_ = nullptr;
  /// Set and cleared by `LiveObjects` alone.
  std::shared_ptr<IoObject> self_;
  bool retained_ = false;
  /// From the request for a visit to its end.
  bool scheduled_ = false;
  /// From the request until the `catch_up` after the handlers begins.
  CatchUp catch_up_ = CatchUp::none;
  bool in_handlers_ = false;
};

/// The engine of `io`'s context. If making one throws, `operation` is destroyed.
std::shared_ptr<Engine> engine_for(Operation& operation, const IoExecutor& io);

/// Completes an operation of an object that has no state: one that is empty, or moved from.
void complete_alone(const IoExecutor& io, Operation& operation, error_code error);

}  // namespace asio_rdma::detail
