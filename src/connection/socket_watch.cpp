#include "connection/socket_watch.hpp"

#include <algorithm>

#include "connection/sock_diag.hpp"
#include "connection/tcp_table.hpp"

namespace asio_rdma::detail {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration shortest_pause = 1ms;
constexpr Clock::duration longest_pause = 50ms;
constexpr Clock::duration time_to_settle = 10ms;
// One may be a packet's ordinary loss.
constexpr unsigned retries_of_a_lost_path = 2;

constexpr Clock::duration oldest_reading = 500ms;
// Without sock_diag: a peer that keeps reading from us keeps the socket busy.
constexpr Clock::duration longest_busy_wait = 2s;

}  // namespace

SocketWatch::SocketWatch(Deadlines& deadlines, Endpoint local, Endpoint remote, unsigned interface,
                         std::function<void(Result)> report)
    : deadlines_(deadlines),
      local_(std::move(local)),
      remote_(std::move(remote)),
      interface_(interface),
      report_(std::move(report)),
      deadline_([this] { look(); }) {}

void SocketWatch::amend(Liveness::Activity& activity, Clock::time_point now,
                        Clock::duration interval) {
  // Recent enough to show what was posted before the previous check.
  const auto socket =
      read(now - (interval > 0s ? std::min(interval / 2, oldest_reading) : oldest_reading));
  if (socket) activity.path = progress_.path(*socket);
  if (activity.path == Liveness::Path::unknown) return;
  activity.requests_in_flight = true;
  activity.probe_in_flight = true;
}

void SocketWatch::await_acknowledgement() {
  if (is_waiting()) return;
  began_ = Clock::now();
  acknowledged_ = false;
  progress_.begin_delivery();
  look_again_in(shortest_pause);
}

SocketWatch::End SocketWatch::inspect_end() const noexcept {
  const auto socket =
      sock_diag::is_available() ? sock_diag::find(local_, remote_, interface_) : std::nullopt;
  // A socket that is still there has not been given up, and a peer that closed it was reached.
  if (socket) return {.was_terminated = socket->phase != TcpState::Phase::closed_by_peer_first};
  return {.stranded_bytes = stranded_bytes_,
          .is_recent = Clock::now() - last_seen_ < oldest_reading};
}

std::optional<TcpState> SocketWatch::read(Clock::time_point not_before) {
  const auto socket = sock_diag::is_available() ? sock_diag::find(local_, remote_, interface_)
                                                : find_in_proc(local_, remote_, not_before);
  if (!socket || socket->phase != TcpState::Phase::established) return std::nullopt;
  last_seen_ = Clock::now();
  stranded_bytes_ =
      socket->unanswered_retries >= retries_of_a_lost_path ? socket->unacknowledged : 0;
  return socket;
}

void SocketWatch::look() {
  if (acknowledged_) return report_(Result::settled);
  const auto socket = read(last_look_);
  const Clock::duration waited = Clock::now() - began_;
  if (!socket && stranded_bytes_ != 0) return report_(Result::lost);
  if (!socket) return report_(Result::unknown);
  if (progress_.has_delivered(*socket)) {
    acknowledged_ = true;
    look_again_in(time_to_settle);
    return report_(Result::acknowledged);
  }
  if (!socket->acknowledged && waited > longest_busy_wait && socket->unanswered_retries == 0) {
    return report_(Result::unknown);
  }
  look_again_in(std::clamp(waited / 2, shortest_pause, longest_pause));
}

void SocketWatch::look_again_in(Clock::duration pause) {
  last_look_ = Clock::now();
  deadlines_.set(deadline_, last_look_ + pause);
}

}  // namespace asio_rdma::detail
