#pragma once

#include <functional>

#include "engine/clock.hpp"
#include "engine/watch.hpp"

namespace asio_rdma::detail {

/// The threads that wait for an engine without Asio: in a blocking call, or at the context's end.
/// They make the engine's progress themselves, and call no handler.
///
/// Each waits for the socket of its own object. The first, the leader, also serves the channels and
/// the deadlines, so that an event wakes one thread and not all.
class BlockedThreads {
 public:
  explicit BlockedThreads(Engine& engine) noexcept : engine_(engine) {}

  /// Needs the lock, and lets go of it while it sleeps. Signals do not end the wait. False if
  /// `limit` came first; what has arrived by then has been looked at.
  bool wait_until(const std::function<bool()>& is_done, IoObject* object,
                  Clock::time_point limit = never);

  /// Has the threads that wait for `object`, or for no object, look again. Null is for the leader.
  void wake(const IoObject* object) noexcept {
    if (!threads_.empty()) wake_some(object);
  }
  [[nodiscard]] bool empty() const noexcept { return threads_.empty(); }

 private:
  struct Thread : AutoUnlinkHook {
    IoObject* object = nullptr;
    /// The eventfd that wakes it, from when it falls asleep until it is woken.
    int alarm = -1;
    ForkMark fork_mark;
  };

  void wake_some(const IoObject* object) noexcept;
  void sleep(Thread& thread, bool leads, Clock::time_point until);

  Engine& engine_;
  AutoUnlinkList<Thread> threads_;
};

}  // namespace asio_rdma::detail
