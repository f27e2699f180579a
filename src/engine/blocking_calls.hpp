#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/watch.hpp"
#include "verbs/blocking_pool.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma::detail {

using verbs::BlockingPool;

/// One call on the `BlockingPool`, as its owner sees it. Destroying this abandons the call.
class BlockingCall {
 public:
  /// Runs in a turn, with the lock. It gets what the call threw.
  using Done = std::function<void(std::optional<verbs::Failure>)>;

  BlockingCall() noexcept = default;
  BlockingCall(const BlockingCall&) = delete;
  BlockingCall& operator=(const BlockingCall&) = delete;
  ~BlockingCall() { abandon(); }

  /// `call` runs without any lock, and is destroyed on the pool before `done` runs. `waits_for` is
  /// as for `BlockingPool::submit`. Throws a `Failure` if it cannot be started.
  void start(Engine& engine, const std::string& waits_for, std::function<void()> call, Done done);

  /// `done` will not run. Tells whether the call has begun or is still going to.
  bool abandon() noexcept;

  [[nodiscard]] bool is_pending() const noexcept;

 private:
  friend class BlockingCalls;
  struct State;

  std::shared_ptr<State> state_;
};

/// Brings a context the results of its blocking calls. The pool's threads wake it through a
/// descriptor and never post to it, since the program may have told Asio that it needs no locks.
class BlockingCalls {
 public:
  explicit BlockingCalls(Engine& engine) noexcept : engine_(engine) {}

  /// Makes the descriptor, unless it exists. Throws a `Failure`.
  void open();
  /// Runs `done` for each call that has returned.
  void poll();
  /// In a forked child, gives up the parent's descriptor: each would take the other's wake-ups.
  void leave_parent() noexcept;
  void close() noexcept { watch_.reset(); }

 private:
  friend BlockingCall;
  class ResultQueue;

  void count(std::ptrdiff_t change);

  Engine& engine_;
  std::shared_ptr<ResultQueue> results_;
  std::optional<Watch> watch_;
  ForkMark fork_mark_;
  std::ptrdiff_t pending_ = 0;
};

}  // namespace asio_rdma::detail
