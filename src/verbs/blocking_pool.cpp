#include "verbs/blocking_pool.hpp"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

#include "verbs/failure.hpp"

namespace asio_rdma::verbs {
namespace {

constexpr std::chrono::milliseconds thread_idle_time{200};

bool is_local(const std::string& waits_for) noexcept {
  return waits_for == BlockingPool::this_machine ||
         waits_for == BlockingPool::this_machine_for_accepts;
}

/// A new thread inherits the mask. The program's signals are not for it, and would interrupt it.
class BlockedSignals {
 public:
  BlockedSignals() noexcept {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace

// Never destroyed, since its threads may outlive main(). A forked child has none of those threads,
// and so starts with a new pool.
BlockingPool& BlockingPool::instance() {
  static BlockingPool* pool = [] {
    pthread_atfork(nullptr, nullptr, [] { std::construct_at(&instance()); });
    return new BlockingPool;
  }();
  return *pool;
}

BlockingPool::Ticket BlockingPool::submit(const std::string& waits_for, Task task) {
  // Made before the lock is taken, so that a refused task is destroyed without it.
  Jobs made;
  Jobs::node_type job = made.extract(made.emplace(0, Job{waits_for, std::move(task)}).first);

  const std::lock_guard lock(mutex_);
  Ticket ticket{waits_for, ++tickets_};
  const auto known = groups_.find(waits_for);
  const bool runs_now = has_room(waits_for, known == groups_.end() ? 0 : known->second.running);
  if (runs_now && runnable_.size() >= idle_threads_) start_thread();
  const auto group = groups_.try_emplace(waits_for).first;
  job.key() = ticket.number;
  group->second.waiting.insert(std::move(job));
  if (runs_now) {
    make_runnable(group);
    wake_.notify_one();
  }
  return ticket;
}

BlockingPool::Task BlockingPool::withdraw(const Ticket& ticket) noexcept {
  const std::lock_guard lock(mutex_);
  const auto group = groups_.find(ticket.waits_for);
  if (group == groups_.end()) return nullptr;
  auto entry = group->second.waiting.extract(ticket.number);
  if (group->second.waiting.empty() && group->second.running == 0) groups_.erase(group);
  return entry ? std::move(entry.mapped().task) : nullptr;
}

void BlockingPool::discard(const std::string& waits_for, std::shared_ptr<void> object) noexcept {
  failure_of([&] { submit(waits_for, [doomed = std::move(object)] {}); });
}

bool BlockingPool::has_room(const std::string& waits_for, std::size_t running) const noexcept {
  if (is_local(waits_for)) return running < threads_for_this_machine;
  return running < threads_for_one_peer && running_for_peers_ < threads_for_all_peers;
}

void BlockingPool::make_runnable(Groups::iterator group) noexcept {
  Jobs& waiting = group->second.waiting;
  runnable_.insert(waiting.extract(waiting.begin()));
  ++group->second.running;
  if (!is_local(group->first)) ++running_for_peers_;
}

void BlockingPool::start_thread() {
  const BlockedSignals blocked;
  try {
    std::thread thread([this] { work(); });
    pthread_setname_np(thread.native_handle(), "asio_rdma");
    thread.detach();
    ++idle_threads_;
  } catch (const std::system_error& error) {
    fail_call("pthread_create", error.code().value());
  }
}

void BlockingPool::work() {
  std::unique_lock lock(mutex_);
  while (wake_.wait_for(lock, thread_idle_time, [this] { return !runnable_.empty(); })) {
    const Jobs::node_type next = runnable_.extract(runnable_.begin());
    --idle_threads_;
    lock.unlock();
    std::exchange(next.mapped().task, nullptr)();
    lock.lock();
    ++idle_threads_;
    finish(groups_.find(next.mapped().waits_for));
  }
  --idle_threads_;
}

// The freed thread goes to the group that has the fewest, so a new peer is not kept behind old
// ones.
void BlockingPool::finish(Groups::iterator group) noexcept {
  const bool for_peer = !is_local(group->first);
  --group->second.running;
  if (for_peer) --running_for_peers_;
  if (group->second.waiting.empty() && group->second.running == 0) groups_.erase(group);

  auto chosen = groups_.end();
  for (auto each = groups_.begin(); each != groups_.end(); ++each) {
    if (each->second.waiting.empty() || !has_room(each->first, each->second.running)) continue;
    if (chosen == groups_.end() || each->second.running < chosen->second.running) chosen = each;
  }
  if (chosen != groups_.end()) make_runnable(chosen);
}

}  // namespace asio_rdma::verbs
