#include "engine/watch.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <optional>

#include "engine/engine.hpp"

namespace asio_rdma::detail {

struct Watch::State {
  State(Engine& owner, std::function<void()> callback)
      : engine(owner), on_readable(std::move(callback)), descriptor(owner.executor()) {}

  Engine& engine;
  std::function<void()> on_readable;
  std::optional<asio::posix::stream_descriptor> descriptor;
  bool waiting = false;
};

Watch::Watch(Engine& engine, int descriptor, std::function<void()> on_readable)
    : state_(std::make_shared<State>(engine, std::move(on_readable))) {
  error_code error;
  state_->descriptor->assign(descriptor, error);
  if (error) throw Failure(error, "Asio cannot wait on an RDMA channel");
  if (engine.has_pending_operations()) start_waiting();
}

Watch::~Watch() {
  state_->descriptor->release();
  state_->descriptor.reset();
}

void Watch::start_waiting() {
  if (std::exchange(state_->waiting, true)) return;
  state_->descriptor->async_wait(asio::posix::descriptor_base::wait_read,
                                 own_handler([state = state_](error_code error) {
                                   state->engine.run_turn([&] {
                                     state->waiting = false;
                                     if (!error && state->descriptor) state->on_readable();
                                   });
                                 }));
}

void Watch::stop_waiting() {
  // The aborted wait starts a turn too, which waits again if an operation has begun by then.
  error_code ignored;
  if (state_->waiting) state_->descriptor->cancel(ignored);
}

}  // namespace asio_rdma::detail
