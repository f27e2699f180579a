#pragma once

#include <asio_rdma/detail/executor.hpp>
#include <asio_rdma/detail/operation.hpp>
#include <functional>
#include <memory>

#include "engine/cancellation.hpp"
#include "engine/mutex.hpp"
#include "engine/operation_queue.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma::detail {

class Engine;

using verbs::Failure;

/// The shared state behind a public I/O object.
///
/// Its finished operations queue here until the engine calls their handlers: in order, and on one
/// thread at a time. Unless noted, its members and those of its subclasses need the engine's lock.
class IoObject : public std::enable_shared_from_this<IoObject> {
 public:
  explicit IoObject(std::shared_ptr<Engine> engine) noexcept : engine_(std::move(engine)) {}
  IoObject(const IoObject&) = delete;
  IoObject& operator=(const IoObject&) = delete;
  virtual ~IoObject() = default;

  /// Needs no lock.
  [[nodiscard]] Engine& engine() const noexcept { return *engine_; }
  [[nodiscard]] const std::shared_ptr<Engine>& shared_engine() const noexcept { return engine_; }

  /// Takes the lock.
  [[nodiscard]] Lock lock() const;

  /// Takes the lock, and charge of `operation`, which must later be given to `complete`.
  [[nodiscard]] Lock begin(Operation& operation);

  /// Queues the handler. It never runs inside this call.
  void complete(Operation& operation, error_code error) noexcept {
    operation.error = error;
    complete(operation);
  }
  /// With the error that it has.
  void complete(Operation& operation) noexcept {
    finished_.push(operation);
    request_visit();
  }

  template <class Element>
  void complete_all(OperationQueue<Element>& operations, error_code error) noexcept {
    while (!operations.empty()) complete(operations.pop(), error);
  }

  template <class Element>
  void cancel_in(OperationQueue<Element>& operations, Cancellation which) noexcept {
    which.take_from(operations,
                    [this](Operation& each) { complete(each, asio::error::operation_aborted); });
  }

  /// Has the engine call `catch_up`, and the handlers that are due.
  void request_visit() noexcept {
    if (!self_while_visited_) join_ready_list();
  }

  /// Whether this object's handlers are running. If so, `catch_up` follows.
  [[nodiscard]] bool in_handlers() const noexcept { return in_handlers_; }

  virtual void cancel(Cancellation which) = 0;
  void lock_and_cancel(Cancellation which) {
    const Lock held = lock();
    cancel(which);
  }

  /// Gives up: releases what it holds of the device and of Asio, and completes all operations.
  virtual void fail(const Failure& failure) = 0;

 protected:
  /// Runs before and after each run of handlers, for work that is cheaper in bulk.
  virtual void catch_up() {}

  /// Runs `step` in a turn, with the lock, while this object is still alive.
  void soon(std::function<void()> step);

  template <class Self>
  std::shared_ptr<Self> share(Self* self) {
    return {shared_from_this(), self};
  }

 private:
  friend Engine;
  void join_ready_list() noexcept;

  std::shared_ptr<Engine> engine_;
  OperationQueue<> finished_;
  /// Set from the request for a visit to its end, since a handler may drop the last other owner.
  std::shared_ptr<IoObject> self_while_visited_;
  IoObject* next_ready_ = nullptr;
  bool in_handlers_ = false;
};

/// Calls `query` with the object's lock held. An empty handle answers with the result's default.
template <class Result, class Object, class Query>
Result ask(const std::shared_ptr<Object>& object, Query query) {
  if (!object) return Result();
  const Lock lock = object->lock();
  return std::invoke(query, *object);
}

/// The engine of `io`'s context. If making one throws, `operation` is destroyed. Needs no lock.
std::shared_ptr<Engine> engine_for(Operation& operation, const IoExecutor& io);

/// Completes an operation of an object that has no state: one that is empty, or moved from.
void complete_alone(const IoExecutor& io, Operation& operation, error_code error);

}  // namespace asio_rdma::detail
