#include "setup/backlog.hpp"

#include <algorithm>

namespace asio_rdma::detail {

// Half the locked memory stays for the connections that the program already serves.
Backlog::Backlog(const BacklogOptions& options, std::size_t pinned_bytes,
                 std::size_t locked_memory_limit) noexcept
    : capacity_(
          std::clamp<std::size_t>(std::min(options.max_pinned_bytes, locked_memory_limit / 2) /
                                      std::max<std::size_t>(pinned_bytes, 1),
                                  1, std::max<std::size_t>(options.max_handshakes, 1))) {}

Backlog::Decision Backlog::decide(const Load& load, Clock::time_point now) noexcept {
  if (load.accepts == 0 && !load.runs_ahead) return {};
  if (load.waiting_requests == 0 || load.is_preparing) return {};
  const std::size_t held = load.handshakes + load.connections;
  const Clock::time_point stalls_at = expiry(load.oldest_began, stall_timeout);
  const bool has_stalled = load.handshakes != 0 && now >= stalls_at;

  if (load.program_takes_requests && held >= load.accepts && !has_stalled) {
    return {.ask_again = stalls_at};
  }
  if (held >= std::min(capacity_, load.most_held) || (load.lacks_room && held != 0)) {
    if (load.handshakes == 0) return {};
    const Clock::time_point evict_at = last_progress_ + eviction_timeout;
    const bool is_overtaken = expiry(load.oldest_began, eviction_timeout) <= latest_success_began_;
    if (now < evict_at && !is_overtaken) return {.ask_again = evict_at};
    last_progress_ = now;
    follows_eviction_ = true;
    return {Step::evict_oldest};
  }

  // Behind one stalled client often wait more of its kind, and a healthy one comes after them.
  last_progress_ = now;
  took_newest_ = std::exchange(follows_eviction_, false) || (has_stalled && !took_newest_);
  return {took_newest_ ? Step::begin_newest : Step::begin_oldest};
}

}  // namespace asio_rdma::detail
