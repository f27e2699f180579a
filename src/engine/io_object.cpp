#include "engine/io_object.hpp"

#include <asio_rdma/detail/asio.hpp>

#include "engine/engine.hpp"

#include ASIO_RDMA_ASIO(post.hpp)
#include ASIO_RDMA_ASIO(system_executor.hpp)

namespace asio_rdma::detail {
namespace {

/// Lives in the caller's cancellation slot. As with Asio's sockets it stays there after the
/// operation, since by then the signal may be gone or serve another operation.
struct Canceller {
  explicit Canceller(std::weak_ptr<IoObject> owner) noexcept : object(std::move(owner)) {}

  void operator()(asio::cancellation_type type) const {
    using Type = asio::cancellation_type;
    if (type == Type::none) return;
    locked(object.lock(), [&](IoObject& owner) {
      Operation* const operation = owner.engine().tickets().find(ticket);
      if (operation == nullptr) return;
      owner.cancel({operation, (type & (Type::terminal | Type::partial)) != Type::none});
    });
  }

  std::weak_ptr<IoObject> object;
  CancellationTickets::Ticket ticket;
};

thread_local HandlerGate* closed_gate = nullptr;

}  // namespace

HandlerGate::Passage::Passage(HandlerGate& gate) noexcept { closed_gate = &gate; }

void HandlerGate::Passage::end() noexcept {
  if (HandlerGate* const gate = std::exchange(closed_gate, nullptr)) gate->open();
}

IoExecutor::IoExecutor(LibraryMustBeBuiltAlike /*tag*/) noexcept
    : executor(asio::system_executor()) {}

IoExecutor::IoExecutor(asio::any_io_executor any, LibraryMustBeBuiltAlike /*tag*/) noexcept
    : executor(std::move(any)) {
  using Plain = asio::io_context::executor_type;
  if (executor.target_type() == typeid(Plain)) plain_context = &executor.target<Plain>()->context();
}

[[gnu::noinline]] void IoObject::begin_cancellable(Operation& operation) {
  std::unique_ptr<Operation, DiscardOperation> owned(&operation);
  // Before the lock, since this destroys whichever handler the slot had.
  auto& canceller = operation.slot.emplace<Canceller>(weak_from_this());
  std::unique_lock held(engine_->mutex());
  canceller.ticket = engine_->tickets().issue(operation);
  static_cast<void>(owned.release());
  held.release();
}

bool IoObject::await_until(const Operation& operation, Clock::time_point limit) {
  return engine_->blocked_threads().wait_until([&] { return operation.ticket == 0; }, this, limit);
}

void IoObject::await(Operation& operation) {
  try {
    await_until(operation, never);
  } catch (...) {
    // The operation lies on the stack that is being unwound.
    if (operation.ticket != 0) fail(verbs::out_of_memory());
    throw;
  }
  engine_->rest_if_exiting();
}

void IoObject::refuse_to_block(Operation& operation) {
  cancel({&operation, false});
  if (operation.ticket == 0 && operation.error == asio::error::operation_aborted) {
    operation.error = asio::error::would_block;
  }
}

void IoObject::retain() noexcept {
  if (!std::exchange(is_retained_, true)) engine_->live_objects().add_use(*this);
}

void IoObject::release() noexcept {
  if (std::exchange(is_retained_, false)) engine_->live_objects().end_use(*this);
}

void IoObject::with_engine(std::shared_ptr<Engine> other, std::function<void()> step) {
  if (other == engine_) return step();
  engine_->with_engine(std::move(other), [this, step = std::move(step)] {
    engine_->live_objects().end_use(*this);
    step();
  });
  engine_->live_objects().add_use(*this);
}

[[gnu::noinline]] void complete_alone(const IoExecutor& io, Operation& operation,
                                      error_code error) {
  operation.error = error;
  if (operation.is_blocking()) return;
  asio::post(io.executor,
             [owned = std::unique_ptr<Operation, DiscardOperation>(&operation)]() mutable {
               Operation& released = *owned.release();
               HandlerGate gate;
               released.finish(released, &gate);
             });
}

}  // namespace asio_rdma::detail
