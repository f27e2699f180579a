#include "soft_iwarp/tcp_monitor.hpp"

#include <algorithm>

#include "soft_iwarp/sock_diag.hpp"

namespace asio_rdma::detail {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration shortest_pause = 1ms;
constexpr Clock::duration longest_pause = 50ms;
constexpr Clock::duration time_to_settle = 10ms;
// An empty READ would end the connection of a peer that is still transmitting, so one that has just
// been heard must be silent for longer. Looks are counted, since this end may have paused too.
constexpr unsigned looks_at_a_busy_peer = 20;
// One may be a packet's ordinary loss.
constexpr unsigned retries_of_a_lost_path = 2;

constexpr Clock::duration oldest_reading = 500ms;

}  // namespace

TcpMonitor::TcpMonitor(Deadlines& deadlines, Endpoint local, Endpoint remote, unsigned interface,
                       std::function<void(Result)> report)
    : deadlines_(deadlines),
      local_(std::move(local)),
      remote_(std::move(remote)),
      interface_(interface),
      report_(std::move(report)),
      deadline_([this] { look(); }) {}

void TcpMonitor::amend(Liveness::Activity& activity) {
  const auto socket = read();
  if (socket) activity.path = progress_.path(*socket);
  if (activity.path == Liveness::Path::unknown) return;
  activity.requests_in_flight = true;
  activity.probe_in_flight = true;
}

void TcpMonitor::await_acknowledgement(bool peer_may_refuse) {
  if (is_waiting()) return;
  began_ = Clock::now();
  is_awaited_ = true;
  peer_may_refuse_ = peer_may_refuse;
  received_by_then_.reset();
  progress_.begin_delivery();
  const auto socket = peer_may_refuse ? read() : std::nullopt;
  received_at_first_ = socket ? socket->received : 0;
  look_again_in(shortest_pause);
}

TcpMonitor::End TcpMonitor::inspect_end() const noexcept {
  const auto socket = sock_diag::find(local_, remote_, interface_);
  // A socket that is still there has not been given up, and a peer that closed it was reached.
  if (socket) return {.was_terminated = socket->phase != TcpState::Phase::closed_by_peer_first};
  return {.stranded_bytes = stranded_bytes_,
          .is_recent = is_awaited_ || Clock::now() - last_seen_ < oldest_reading};
}

std::optional<TcpState> TcpMonitor::read() {
  const auto socket = sock_diag::find(local_, remote_, interface_);
  if (!socket || socket->phase != TcpState::Phase::established) return std::nullopt;
  last_seen_ = Clock::now();
  stranded_bytes_ =
      socket->unanswered_retries >= retries_of_a_lost_path ? socket->unacknowledged : 0;
  return socket;
}

void TcpMonitor::look() {
  if (received_by_then_ && !peer_may_refuse_) return report_(Result::settled);
  const auto socket = read();
  if (!socket) {
    // The driver is about to report that end, which may be the peer's answer to a goodbye.
    if (sock_diag::find(local_, remote_, interface_)) return look_again_in(time_to_settle);
    return report_(stranded_bytes_ != 0 ? Result::lost : Result::unproven);
  }
  if (received_by_then_) {
    // TCP also acknowledges what the driver refuses, but then the driver stops transmitting.
    if (socket->received != *received_by_then_) return report_(Result::settled);
    return --looks_left_ == 0 ? report_(Result::unproven) : look_again_in(time_to_settle);
  }
  if (!progress_.has_delivered(*socket)) {
    return look_again_in(std::clamp((Clock::now() - began_) / 2, shortest_pause, longest_pause));
  }
  received_by_then_ = socket->received;
  looks_left_ = socket->received != received_at_first_ ? looks_at_a_busy_peer : 1;
  look_again_in(time_to_settle);
  if (!peer_may_refuse_) report_(Result::acknowledged);
}

void TcpMonitor::look_again_in(Clock::duration pause) {
  deadlines_.set(deadline_, Clock::now() + pause);
}

}  // namespace asio_rdma::detail
