#include "engine/io_object.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/system_executor.hpp>

#include "engine/engine.hpp"

namespace asio_rdma::detail {
namespace {

struct Discard {
  void operator()(Operation* operation) const {
    operation->finish(*operation, Operation::Ending::discard);
  }
};

}  // namespace

IoExecutor::IoExecutor() noexcept : executor(asio::system_executor()) {}

IoExecutor::IoExecutor(asio::any_io_executor any) noexcept : executor(std::move(any)) {
  using Plain = asio::io_context::executor_type;
  if (executor.target_type() == typeid(Plain)) plain_context = &executor.target<Plain>()->context();
}

Lock IoObject::lock() const { return engine_->lock(); }

Lock IoObject::begin(Operation& operation) {
  if (operation.slot.is_connected()) allow_cancellation(operation, *this);
  Lock held = engine_->lock();
  engine_->count_operation();
  return held;
}

void IoObject::soon(std::function<void()> step) {
  engine_->defer([self = shared_from_this(), step = std::move(step)] {
    const Lock held = self->lock();
    step();
  });
}

[[gnu::noinline]] void IoObject::join_ready_list() noexcept {
  self_while_visited_ = shared_from_this();
  engine_->add_ready(*this);
}

std::shared_ptr<Engine> engine_for(Operation& operation, const IoExecutor& io) {
  try {
    return Engine::of(io.executor);
  } catch (...) {
    Discard()(&operation);
    throw;
  }
}

void complete_alone(const IoExecutor& io, Operation& operation, error_code error) {
  operation.error = error;
  asio::post(io.executor, [owned = std::unique_ptr<Operation, Discard>(&operation)]() mutable {
    Operation& released = *owned.release();
    released.finish(released, Operation::Ending::call_handler);
  });
}

}  // namespace asio_rdma::detail
