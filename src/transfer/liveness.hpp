#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/clock.hpp"

namespace asio_rdma::detail {

/// Decides when to probe a silent peer, and when to give up on stalled requests. No I/O.
///
/// It compares counters from one check to the next, so that a transfer reads no clock.
class Liveness {
 public:
  /// What is known of the way to the peer, where a completion does not prove that it is open.
  enum class Path { unknown, moving, stuck };

  struct Activity {
    std::uint64_t requests_retired = 0;
    /// Arrivals and completions that prove the peer alive. Probes do not count.
    std::uint64_t signs_of_life = 0;
    bool requests_in_flight = false;
    bool probe_in_flight = false;
    Path path = Path::unknown;
  };

  enum class Verdict { fine, probe, stalled };

  Liveness() noexcept = default;
  Liveness(Clock::duration send_timeout, Clock::duration keepalive, Clock::time_point now) noexcept
      : send_timeout_(send_timeout),
        keepalive_(keepalive),
        probe_pause_(keepalive),
        last_heard_(now) {}

  void set_keepalive(Clock::duration keepalive) noexcept {
    if (keepalive != keepalive_) keepalive_ = probe_pause_ = keepalive;
  }

  /// For a client whose first bytes the server may overlook until more come. Until the peer is
  /// heard, probes go out after 1, 2, 4... ms. Without a keepalive there are no probes.
  void probe_early() noexcept {
    probe_pause_ = std::min<Clock::duration>(keepalive_, std::chrono::milliseconds(1));
  }

  /// If not, `watch_requests` is due at the next post.
  [[nodiscard]] bool watches_requests() const noexcept { return watching_; }
  void watch_requests(Clock::time_point now, const Activity& activity) noexcept;

  Verdict check(Clock::time_point now, const Activity& activity) noexcept;
  [[nodiscard]] Clock::time_point last_progress() const noexcept { return last_progress_; }
  [[nodiscard]] Clock::time_point next_check(Clock::time_point now) const noexcept;

  /// How long requests may stall, or zero. A probe has a limit even without `send_timeout`.
  [[nodiscard]] Clock::duration stall_limit() const noexcept;

  [[nodiscard]] bool has_send_timeout() const noexcept {
    return send_timeout_ != Clock::duration::zero();
  }

 private:
  Clock::duration send_timeout_{};
  Clock::duration keepalive_{};
  Clock::duration probe_pause_{};
  Clock::time_point last_heard_;
  Clock::time_point last_progress_;
  Activity seen_;
  bool watching_ = false;
};

}  // namespace asio_rdma::detail
