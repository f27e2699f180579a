#pragma once

namespace asio_rdma::detail {

/// The order of an rdma_cm handshake, on either side. No I/O: a `Handshake` carries the actions
/// out.
class SetupMachine {
 public:
  enum class State {
    idle,  // A client starts here.
    resolving_address,
    resolving_route,
    routed,  // The program may hold it here, as a Route.
    connecting,
    requested,  // A server starts here. The program may hold it, as a ConnectRequest.
    accepting,
    established,
    failed,
  };

  enum class Input {
    resolve,           // The program wants a route,
    connect,           // or a connection, with or without a route so far,
    accept,            // or to accept a request,
    abort,             // or nothing any more.
    address_resolved,  // rdma_cm's events.
    route_resolved,
    established,
    disconnected,
    source_port_taken,  // iWARP's TCP connect found the port that rdma_cm picked in use.
    stale,              // The server rejected the request as a stale connection's.
    irrelevant,         // An event that changes nothing, or one that is newer than this code.
    failure,            // An error event, a failed call, or the deadline.
  };

  enum class Action {
    none,
    resolve_address,
    resolve_route,
    report_route,
    post_receives_and_connect,
    post_receives_and_accept,
    hand_over,
    hand_over_disconnected,
    abandon,
  };

  explicit SetupMachine(State start) noexcept : state_(start) {}

  [[nodiscard]] State state() const noexcept { return state_; }

  /// False if `source_port_taken` would end the handshake.
  [[nodiscard]] bool may_try_another_port() const noexcept;
  /// The same for `stale`.
  [[nodiscard]] bool may_retry_stale() const noexcept { return !retried_stale_; }

  Action on(Input input) noexcept;

 private:
  Action next(State state, Action action) noexcept {
    state_ = state;
    return action;
  }

  State state_;
  bool wants_connection_ = false;
  bool retried_stale_ = false;
  int source_ports_tried_ = 0;
};

}  // namespace asio_rdma::detail
