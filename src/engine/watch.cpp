#include "engine/watch.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <optional>

#include "engine/engine.hpp"

namespace asio_rdma::detail {

struct Watch::State {
  State(Engine& owner, Watch& self, std::function<void()> callback)
      : engine(owner),
        watch(&self),
        on_readable(std::move(callback)),
        descriptor(owner.executor()) {}

  Engine& engine;
  Watch* watch;
  std::function<void()> on_readable;
  std::optional<asio::posix::stream_descriptor> descriptor;
};

Watch::Watch(Engine& engine, int descriptor, std::function<void()> on_readable)
    : state_(std::make_shared<State>(engine, *this, std::move(on_readable))) {
  error_code error;
  state_->descriptor->assign(descriptor, error);
  if (error) throw Failure(error, "Asio cannot wait on an RDMA channel");
  set_wanted(true);
}

Watch::~Watch() {
  state_->watch = nullptr;
  state_->descriptor->release();
  state_->descriptor.reset();
}

void Watch::set_wanted(bool wanted) {
  wanted_ = wanted;
  if (waiting_) return;
  unlink();
  if (!wanted) return;
  state_->engine.watches().resting_.push_back(*this);
  if (state_->engine.has_pending_operations()) start_waiting();
}

void Watch::start_waiting() {
  state_->descriptor->async_wait(asio::posix::descriptor_base::wait_read,
                                 own_handler([state = state_](error_code error) {
                                   state->engine.run_turn([&] {
                                     if (state->watch) state->watch->on_wait_over(!error);
                                   });
                                 }));
  waiting_ = true;
  unlink();
  state_->engine.watches().waiting_.push_back(*this);
}

void Watch::cancel_wait() {
  unlink();
  error_code ignored;
  state_->descriptor->cancel(ignored);
}

void Watch::on_wait_over(bool readable) {
  waiting_ = false;
  unlink();
  if (wanted_) state_->engine.watches().resting_.push_back(*this);
  if (readable) state_->on_readable();
}

}  // namespace asio_rdma::detail
