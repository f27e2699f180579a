#include "engine/blocked_threads.hpp"

#include <sys/eventfd.h>

#include <boost/container/small_vector.hpp>

#include "engine/engine.hpp"
#include "engine/unique_descriptor.hpp"

namespace asio_rdma::detail {
namespace {

// How long a thread sleeps that nobody can wake, since no descriptor was left for its alarm.
constexpr std::chrono::milliseconds nap_without_alarm{1};
// A thread that always finds work must still look at the channels and the deadlines.
constexpr unsigned spins_between_looks = 64;

/// This thread's eventfd. -1 at the descriptor limit, and once the thread's objects are destroyed.
int alarm_of_this_thread() noexcept {
  thread_local bool has_ended = false;
  if (has_ended) return -1;
  thread_local struct Alarm {
    ~Alarm() { has_ended = true; }
    UniqueDescriptor descriptor;
    ForkMark fork_mark;
  } alarm;
  if (std::exchange(alarm.fork_mark, {}).is_inherited() || !alarm.descriptor) {
    alarm.descriptor = UniqueDescriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  }
  return alarm.descriptor.get();
}

timespec time_until(Clock::time_point until) noexcept {
  const Clock::time_point now = Clock::now();
  const std::chrono::nanoseconds left = std::max(until, now) - now;
  const auto seconds = std::chrono::floor<std::chrono::seconds>(left);
  return {seconds.count(), (left - seconds).count()};
}

}  // namespace

bool BlockedThreads::wait_until(const std::function<bool()>& is_done, IoObject* object,
                                Clock::time_point limit) {
  // The other threads have stayed in the parent.
  if (!threads_.empty() && threads_.front().fork_mark.is_inherited()) threads_.clear();
  struct Scope : Thread {
    explicit Scope(BlockedThreads& of) noexcept : all(of) {}
    ~Scope() {
      const bool led = &all.threads_.front() == this;
      unlink();
      if (led) all.wake(nullptr);
      Engine& engine = all.engine_;
      engine.pass_work_on();
      // Asio's waits take over again.
      if (all.empty() && engine.is_watching() &&
          (engine.deadlines().is_timer_late() || engine.watches().has_resting())) {
        engine.request_turn();
      }
    }
    BlockedThreads& all;
  } thread(*this);
  thread.object = object;
  threads_.push_back(thread);

  engine_.spinner().wake();
  bool is_last_look = false;
  for (unsigned spins = 0;;) {
    engine_.make_progress();
    if (is_done()) {
      // What the call has brought about, such as a new socket's first frame, must not wait for
      // the next call.
      if (engine_.has_progress_due()) engine_.make_progress();
      return true;
    }
    if (engine_.has_progress_due() && ++spins % spins_between_looks != 0) continue;
    if (is_last_look && !engine_.has_progress_due()) return false;
    const bool leads = &threads_.front() == &thread;
    if (leads && engine_.spinner().spin(false) && ++spins % spins_between_looks != 0) continue;

    const Clock::time_point now = Clock::now();
    if (is_last_look) return false;
    is_last_look = now >= limit;
    if (leads) engine_.deadlines().expire(now);
    const bool may_sleep =
        !engine_.has_progress_due() && !is_done() && !(leads && engine_.spinner().wants_turn());
    const Clock::time_point due = leads ? engine_.deadlines().earliest() : never;
    sleep(thread, leads, may_sleep ? std::min(limit, due) : now);
  }
}

void BlockedThreads::sleep(Thread& thread, bool leads, Clock::time_point until) {
  boost::container::small_vector<std::shared_ptr<Watch::State>, 8> watches;
  boost::container::small_vector<pollfd, 9> requests;
  const auto add = [&](WatchList& list) {
    for (Watch::State& watch : list) {
      watches.push_back(watch.shared_from_this());
      requests.push_back(watch.poll_request());
    }
  };
  if (leads) add(engine_.watches().channels());
  if (thread.object != nullptr) {
    add(thread.object->watches());
  } else {
    engine_.live_objects().for_each_retained([&](IoObject& object) { add(object.watches()); });
  }
  const int alarm = alarm_of_this_thread();
  requests.push_back({alarm, POLLIN, 0});
  if (alarm < 0) until = std::min(until, Clock::now() + nap_without_alarm);

  engine_.pass_work_on();
  thread.alarm = alarm;
  engine_.without_lock([&] {
    const timespec time = time_until(until);
    ::ppoll(requests.data(), requests.size(), until != never ? &time : nullptr, nullptr);
  });
  eventfd_t ignored = 0;
  if (std::exchange(thread.alarm, -1) != alarm) ::eventfd_read(alarm, &ignored);
  engine_.take_work_over();
  for (std::size_t index = 0; index < watches.size(); ++index) {
    watches[index]->on_polled(requests[index].revents);
  }
}

[[gnu::noinline]] void BlockedThreads::wake_some(const IoObject* object) noexcept {
  for (Thread& thread : threads_) {
    const bool is_meant = object == nullptr || thread.object == object || thread.object == nullptr;
    if (is_meant && thread.alarm >= 0 && !thread.fork_mark.is_inherited()) {
      ::eventfd_write(std::exchange(thread.alarm, -1), 1);
    }
    if (object == nullptr) return;
  }
}

}  // namespace asio_rdma::detail
