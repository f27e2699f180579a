#include "connection/socket_watch.hpp"

#include <algorithm>

namespace asio_rdma::detail {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration shortest_pause = 1ms;
constexpr Clock::duration longest_pause = 50ms;
constexpr Clock::duration time_to_settle = 10ms;
constexpr Clock::duration oldest_reading = 500ms;
// A peer that keeps reading from us keeps the socket busy.
constexpr Clock::duration longest_busy_wait = 2s;

}  // namespace

SocketWatch::SocketWatch(Deadlines& deadlines, Endpoint local, Endpoint remote,
                         std::function<void(Result)> report)
    : deadlines_(deadlines),
      local_(std::move(local)),
      remote_(std::move(remote)),
      report_(std::move(report)),
      deadline_([this] { look(); }) {}

void SocketWatch::amend(Liveness::Activity& activity, Clock::time_point now,
                        Clock::duration interval) const {
  // Recent enough to show what was posted before the previous check.
  const auto socket = tcp_state(local_, remote_, now - std::min(interval / 2, oldest_reading));
  if (!socket || !socket->has_unacknowledged) return;
  activity.requests_in_flight = true;
  activity.probe_in_flight = true;
  activity.path = socket->retransmitting ? Liveness::Path::stuck : Liveness::Path::moving;
}

void SocketWatch::await_acknowledgement() {
  if (is_waiting()) return;
  began_ = Clock::now();
  acknowledged_ = false;
  look_again_in(shortest_pause);
}

void SocketWatch::look() {
  if (acknowledged_) return report_(Result::settled);
  const auto socket = tcp_state(local_, remote_, last_look_);
  const Clock::duration waited = Clock::now() - began_;
  if (!socket) return report_(Result::unknown);
  if (!socket->has_unacknowledged) {
    acknowledged_ = true;
    look_again_in(time_to_settle);
    return report_(Result::acknowledged);
  }
  if (waited > longest_busy_wait && !socket->retransmitting) return report_(Result::unknown);
  look_again_in(std::clamp(waited / 2, shortest_pause, longest_pause));
}

void SocketWatch::look_again_in(Clock::duration pause) {
  last_look_ = Clock::now();
  deadlines_.set(deadline_, last_look_ + pause);
}

}  // namespace asio_rdma::detail
