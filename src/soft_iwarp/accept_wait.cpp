#include "soft_iwarp/accept_wait.hpp"

#include "engine/engine.hpp"

namespace asio_rdma::detail {

AcceptWait::AcceptWait(Queues& queues, Tracer& tracer, std::function<void()> done)
    : queues_(queues), tracer_(tracer), done_(std::move(done)) {
  queues_.engine()->deadlines().set(next_write_, Clock::now());
}

void AcceptWait::look() {
  bool waits = false;
  failure_of([&] { waits = go_on(); });
  if (waits) return queues_.after_next_completion({}, [this] { look(); });
  next_write_.clear();
  queues_.after_next_completion({}, nullptr);
  std::exchange(done_, nullptr)();
}

bool AcceptWait::go_on() {
  std::vector<ibv_wc>& completions = queues_.early_completions();
  const auto has_failed = [](const ibv_wc& each) { return each.status != IBV_WC_SUCCESS; };
  if (std::ranges::any_of(completions, has_failed)) return false;
  in_flight_ -= std::erase_if(completions,
                              [](const ibv_wc& each) { return !WorkId(each.wr_id).is_receive(); });

  if (!std::exchange(has_posted_, true)) {
    // A server that has sent a message has accepted, and may be transmitting.
    if (!completions.empty()) return false;
    post(true);
  } else if (in_flight_ == 0 || next_write_.is_set()) {
    return in_flight_ != 0;
  } else if (in_flight_ == 1) {  // The smallest send queue has two slots.
    post(false);
  }
  constexpr Clock::duration longest_pause = std::chrono::milliseconds(256);
  queues_.engine()->deadlines().set(next_write_, Clock::now() + pause_);
  pause_ = std::min(2 * pause_, longest_pause);
  return true;
}

void AcceptWait::post(bool as_read) {
  tracer_.call(
      "ibv_post_send", [&] { queues_.sends().post_empty(as_read); },
      [&] {
        return std::string(as_read ? "an empty READ" : "an empty WRITE") + ", for the accept";
      });
  ++in_flight_;
}

}  // namespace asio_rdma::detail
