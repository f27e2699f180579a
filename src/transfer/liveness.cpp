#include "transfer/liveness.hpp"

#include <algorithm>

namespace asio_rdma::detail {
namespace {

// A stall is reported at most an eighth of its limit late.
constexpr int checks_per_limit = 8;
constexpr int keepalive_periods_per_probe = 3;

}  // namespace

void Liveness::watch_requests(Clock::time_point now, const Activity& activity) noexcept {
  watching_ = true;
  last_progress_ = now;
  seen_.requests_retired = activity.requests_retired;
  seen_.probe_in_flight = activity.probe_in_flight;
}

Liveness::Verdict Liveness::check(Clock::time_point now, const Activity& activity) noexcept {
  const bool retired = activity.requests_retired != seen_.requests_retired;
  if (!watching_ || activity.path == Path::moving || (retired && activity.path != Path::stuck)) {
    last_progress_ = now;
  }
  if (activity.signs_of_life != seen_.signs_of_life) {
    last_heard_ = now;
    probe_pause_ = keepalive_;
  }
  seen_ = activity;
  watching_ = activity.requests_in_flight;

  if (watching_ && now >= expiry(last_progress_, stall_limit())) return Verdict::stalled;
  if (now < expiry(last_heard_, probe_pause_)) return Verdict::fine;
  last_heard_ = now;
  probe_pause_ += std::min(probe_pause_, keepalive_ - probe_pause_);
  return activity.probe_in_flight ? Verdict::fine : Verdict::probe;
}

Clock::time_point Liveness::next_check(Clock::time_point now) const noexcept {
  const Clock::time_point probe_due = expiry(last_heard_, probe_pause_);
  const Clock::duration limit = stall_limit();
  if (!watching_ || limit == Clock::duration::zero()) return probe_due;
  return std::min(
      {probe_due, expiry(last_progress_, limit), expiry(now, limit / checks_per_limit)});
}

Clock::duration Liveness::stall_limit() const noexcept {
  if (send_timeout_ != Clock::duration::zero() || !seen_.probe_in_flight) return send_timeout_;
  return keepalive_periods_per_probe * keepalive_;
}

}  // namespace asio_rdma::detail
