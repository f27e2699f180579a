#include "setup/setup_machine.hpp"

#include <utility>

namespace asio_rdma::detail {
namespace {

constexpr int max_source_ports = 16;

}  // namespace

bool SetupMachine::may_try_another_port() const noexcept {
  return source_ports_tried_ + 1 < max_source_ports;
}

SetupMachine::Action SetupMachine::on(Input input) noexcept {
  switch (state_) {
    case State::idle:
      wants_connection_ = input == Input::connect;
      if (input == Input::resolve || input == Input::connect) {
        return next(State::resolving_address, Action::resolve_address);
      }
      break;

    case State::resolving_address:
      // Only now is the device known, and with it where queues and memory must be made.
      if (input == Input::address_resolved) {
        return next(State::resolving_route, Action::resolve_route);
      }
      break;

    case State::resolving_route:
      if (input != Input::route_resolved) break;
      if (!wants_connection_) return next(State::routed, Action::report_route);
      // Receives go first: the peer may send the moment it accepts.
      return next(State::connecting, Action::post_receives_and_connect);

    case State::routed:
      if (input != Input::connect) break;
      wants_connection_ = true;
      return next(State::connecting, Action::post_receives_and_connect);

    case State::requested:
      // Receives go first here too: the client's data can overtake the handshake's last message.
      if (input == Input::accept) return next(State::accepting, Action::post_receives_and_accept);
      break;

    case State::connecting:
      if (input == Input::source_port_taken) {
        // An id is good for one attempt, so another port means starting again.
        if (++source_ports_tried_ == max_source_ports) return next(State::failed, Action::abandon);
        return next(State::resolving_address, Action::resolve_address);
      }
      if (input == Input::stale) {
        if (std::exchange(retried_stale_, true)) return next(State::failed, Action::abandon);
        return next(State::resolving_address, Action::resolve_address);
      }
      [[fallthrough]];
    case State::accepting:
      if (input == Input::established) return next(State::established, Action::hand_over);
      // The peer did connect, and has left already. It may have sent messages.
      if (input == Input::disconnected) {
        return next(State::established, Action::hand_over_disconnected);
      }
      break;

    case State::established:
      // Events now go to the connection. Only a program that never takes it can still end it here.
      return input == Input::abort ? next(State::failed, Action::abandon) : Action::none;

    case State::failed:
      return Action::none;
  }

  // Before ESTABLISHED, rdma_disconnect tells the peer nothing. Destroying the id does.
  if (input == Input::failure || input == Input::abort) return next(State::failed, Action::abandon);
  return Action::none;
}

}  // namespace asio_rdma::detail
