#include "engine/spares.hpp"

#include "verbs/blocking_pool.hpp"
#include "verbs/failure.hpp"
#include "verbs/fork_guard.hpp"
#include "verbs/observed_call.hpp"

namespace asio_rdma::detail {

void Spares::keep(const std::shared_ptr<const void>& object) noexcept {
  // A connection's trace would lack the calls that destroy the object.
  if (verbs::Observing::observer() != nullptr || verbs::in_forked_child()) return;
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  verbs::failure_of([&] {
    if (!scheduled_) schedule();
    entries_.remove_if([&](const Entry& entry) { return entry.object == object; });
    entries_.push_back({object, Clock::now() + lifetime_});
  });
}

void Spares::close() noexcept {
  // The thread that holds the mutex, or waits, may have stayed in the parent.
  if (verbs::in_forked_child()) return;
  std::list<Entry> dropped;
  const std::lock_guard lock(mutex_);
  closed_ = true;
  dropped.swap(entries_);
  closing_.notify_one();
}

void Spares::schedule() {
  verbs::BlockingPool::instance().submit("spares",
                                         [self = shared_from_this()] { self->drop_when_due(); });
  scheduled_ = true;
}

// A task waits only once, so that contexts take turns at their share of the pool.
void Spares::drop_when_due() noexcept {
  std::list<Entry> dropped;
  std::unique_lock lock(mutex_);
  if (!entries_.empty()) {
    const Clock::time_point due = entries_.front().due;
    closing_.wait_until(lock, due, [this] { return closed_; });
  }
  while (!entries_.empty() && entries_.front().due <= Clock::now()) {
    dropped.splice(dropped.end(), entries_, entries_.begin());
  }
  scheduled_ = false;
  if (!entries_.empty() && verbs::failure_of([this] { schedule(); })) {
    dropped.splice(dropped.end(), entries_);
  }
}

}  // namespace asio_rdma::detail
