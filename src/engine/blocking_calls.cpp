#include "engine/blocking_calls.hpp"

#include <sys/eventfd.h>

#include <list>

#include "engine/engine.hpp"
#include "engine/unique_descriptor.hpp"

namespace asio_rdma::detail {

struct BlockingCall::State {
  BlockingCalls* home = nullptr;
  BlockingPool::Ticket ticket;
  /// Empty once it has run or been abandoned.
  Done done;
  /// The pool's thread writes it, and the engine reads it once the `ResultQueue` has the call.
  std::optional<Failure> failure;
};

/// The calls that have returned. The pool's threads share the queue, so it can outlive its context.
class BlockingCalls::ResultQueue {
 public:
  /// A list, so that the node is allocated beforehand and delivering cannot fail.
  using Calls = std::list<std::shared_ptr<BlockingCall::State>>;

  ResultQueue() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!descriptor_) verbs::fail_call("eventfd", errno);
  }

  [[nodiscard]] int descriptor() const noexcept { return descriptor_.get(); }

  void deliver(Calls& returned) noexcept {
    {
      const std::lock_guard lock(mutex_);
      returned_.splice(returned_.end(), returned);
    }
    eventfd_write(descriptor(), 1);
  }

  Calls take() noexcept {
    eventfd_t ignored = 0;
    eventfd_read(descriptor(), &ignored);
    const std::lock_guard lock(mutex_);
    return std::exchange(returned_, {});
  }

 private:
  UniqueDescriptor descriptor_;
  std::mutex mutex_;
  Calls returned_;
};

void BlockingCall::start(Engine& engine, const std::string& waits_for, std::function<void()> call,
                         Done done) {
  engine.assert_locked();
  abandon();
  BlockingCalls& home = engine.blocking_calls();
  home.open();
  auto state = std::make_shared<State>();
  state->home = &home;
  state->ticket = BlockingPool::instance().submit(
      waits_for, [results = home.results_, node = BlockingCalls::ResultQueue::Calls{state},
                  call = std::move(call)]() mutable {
        node.front()->failure = verbs::failure_of(call);
        call = nullptr;
        results->deliver(node);
      });
  state->done = std::move(done);
  state_ = std::move(state);
  home.count(1);
}

bool BlockingCall::abandon() noexcept {
  if (!is_pending()) return false;
  state_->done = nullptr;
  state_->home->count(-1);
  return verbs::in_forked_child() || !BlockingPool::instance().withdraw(state_->ticket);
}

bool BlockingCall::is_pending() const noexcept { return state_ && state_->done; }

void BlockingCalls::open() {
  leave_parent();
  if (watch_) return;
  results_ = std::make_shared<ResultQueue>();
  watch_.emplace(engine_, results_->descriptor(), [this] { poll(); });
  count(0);
}

void BlockingCalls::leave_parent() noexcept {
  if (!std::exchange(fork_mark_, {}).is_inherited()) return;
  watch_.reset();
  results_.reset();
}

void BlockingCalls::count(std::ptrdiff_t change) {
  pending_ += change;
  if (watch_) watch_->want(pending_ != 0);
}

void BlockingCalls::poll() {
  leave_parent();
  if (!watch_) return;
  ResultQueue::Calls returned = results_->take();
  try {
    for (; !returned.empty(); returned.pop_front()) {
      BlockingCall::State& state = *returned.front();
      if (!state.done) continue;
      count(-1);
      std::exchange(state.done, nullptr)(std::move(state.failure));
    }
  } catch (...) {
    // The program may call run() again, and the other calls' owners still wait.
    results_->deliver(returned);
    throw;
  }
}

}  // namespace asio_rdma::detail
