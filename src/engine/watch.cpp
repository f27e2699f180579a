#include "engine/watch.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/engine.hpp"

namespace asio_rdma::detail {

Watch::Watch(Engine& engine, int descriptor, std::function<void()> on_readable)
    : state_(std::make_shared<State>(engine, descriptor, std::move(on_readable), nullptr)) {
  engine.watches().channels_.push_back(*state_);
  want(true);
}

Watch::Watch(IoObject& owner, int descriptor)
    : state_(std::make_shared<State>(
          owner.engine(), descriptor, [&owner] { owner.request_visit(); }, &owner)) {
  owner.watches().push_back(*state_);
}

Watch::~Watch() {
  state_->unlink();
  for (Wait* wait : {&state_->reading_, &state_->writing_}) {
    wait->is_wanted = false;
    wait->unlink();
  }
  state_->leave_asio();
}

Watch::State::State(Engine& engine, int descriptor, std::function<void()> on_ready, IoObject* owner)
    : engine_(engine),
      owner_(owner),
      on_ready_(std::move(on_ready)),
      descriptor_(engine.executor()) {
  error_code error;
  descriptor_->assign(descriptor, error);
  if (error) throw Failure(error, "Asio cannot wait on a descriptor");
}

// Without notify_fork a child shares its parent's epoll set, where `release` would end the parent's
// waits. So the child lets another file stand in for the descriptor during that call.
void Watch::State::leave_asio() noexcept {
  const int number = descriptor_->native_handle();
  // The parent spares the child's waits likewise, if it will not watch this descriptor again.
  const bool is_shared = will_be_closed_ ? fork_mark_.is_shared() : fork_mark_.is_inherited();
  const int original = is_shared ? ::fcntl(number, F_DUPFD_CLOEXEC, 0) : -1;
  const auto put_in_place = [number](int file) {
    ::dup3(file, number, O_CLOEXEC);
    ::close(file);
  };
  if (original >= 0) put_in_place(::eventfd(0, EFD_CLOEXEC));
  descriptor_->release();
  if (original >= 0) put_in_place(original);
  descriptor_.reset();
}

[[gnu::noinline]] void Watch::State::want(Wait& wait, bool is_wanted) {
  wait.is_wanted = is_wanted;
  if (is_wanted) engine_.blocked_threads().wake(owner_);
  if (wait.is_in_asio) return;
  wait.unlink();
  if (!is_wanted) return;
  engine_.watches().resting_.push_back(wait);
  if (engine_.has_pending_operations()) start_waiting(wait);
}

void Watch::State::start_waiting(Wait& wait) {
  descriptor_->async_wait(
      &wait == &reading_ ? Descriptor::wait_read : Descriptor::wait_write,
      wait.memory.for_handler([self = shared_from_this(), &wait](error_code error) {
        self->engine_.context_work().recount_wait();
        self->engine_.run_turn([&] {
          wait.is_in_asio = false;
          wait.unlink();
          if (wait.is_wanted) self->engine_.watches().resting_.push_back(wait);
          if (error != asio::error::operation_aborted) self->on_ready(wait);
        });
      }));
  engine_.context_work().discount_wait();
  wait.is_in_asio = true;
  wait.unlink();
  engine_.watches().in_asio_.push_back(wait);
}

void Watch::State::on_ready(Wait& wait) {
  if (!descriptor_) return;
  wait.is_ready = true;
  on_ready_();
}

pollfd Watch::State::poll_request() noexcept {
  const int events = (reading_.is_wanted ? POLLIN : 0) | (writing_.is_wanted ? POLLOUT : 0);
  return {events != 0 ? descriptor_->native_handle() : -1, static_cast<short>(events), 0};
}

// An error or a hang-up ends the waits of both directions.
void Watch::State::on_polled(short events) {
  if ((events & ~POLLOUT) != 0) on_ready(reading_);
  if ((events & ~POLLIN) != 0 && writing_.is_wanted) on_ready(writing_);
}

void Watches::stop_waiting() {
  for (error_code ignored; !in_asio_.empty(); in_asio_.pop_front()) {
    in_asio_.front().state.descriptor_->cancel(ignored);
  }
}

}  // namespace asio_rdma::detail
