#include "socket/readiness.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <optional>

#include "engine/engine.hpp"

namespace asio_rdma::detail {

struct Readiness::Shared {
  Shared(Engine& its_engine, Readiness& readiness)
      : engine(its_engine), self(&readiness), descriptor(its_engine.executor()) {}

  Engine& engine;
  Readiness* self;
  std::optional<asio::posix::stream_descriptor> descriptor;
};

Readiness::Readiness(IoObject& owner, int descriptor)
    : owner_(owner), shared_(std::make_shared<Shared>(owner.engine(), *this)) {
  error_code error;
  shared_->descriptor->assign(descriptor, error);
  if (error) throw Failure(error, "Asio cannot wait on a TCP socket");
}

Readiness::~Readiness() {
  shared_->self = nullptr;
  shared_->descriptor->release();
  shared_->descriptor.reset();
}

[[gnu::noinline]] void Readiness::change(bool to_read, bool to_write) {
  if ((reading.is_waiting && !to_read) || (writing.is_waiting && !to_write)) {
    // This ends both waits. The visit that follows begins anew the one that is still wanted.
    error_code ignored;
    shared_->descriptor->cancel(ignored);
  }
  if (to_read && !reading.is_waiting) start_wait(&Readiness::reading);
  if (to_write && !writing.is_waiting) start_wait(&Readiness::writing);
}

void Readiness::start_wait(Direction Readiness::*direction) {
  using Descriptor = asio::posix::descriptor_base;
  shared_->descriptor->async_wait(
      direction == &Readiness::reading ? Descriptor::wait_read : Descriptor::wait_write,
      own_handler([shared = shared_, direction](error_code error) {
        shared->engine.run_turn([&] {
          if (shared->self == nullptr) return;
          shared->self->*direction = {.is_ready = error != asio::error::operation_aborted};
          shared->self->owner_.request_visit();
        });
      }));
  (this->*direction).is_waiting = true;
}

}  // namespace asio_rdma::detail
