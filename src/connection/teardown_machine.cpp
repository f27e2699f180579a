#include "connection/teardown_machine.hpp"

namespace asio_rdma::detail {

TeardownMachine::Action TeardownMachine::on(Input input) noexcept {
  if (state_ == State::closed) return Action::none;
  if (input == Input::close) return next(State::closed, Action::abort);

  switch (state_) {
    case State::open:
      // rdma_disconnect is abortive: it would drop whatever is still in the send queue.
      if (input == Input::disconnect) return next(State::draining);
      break;

    case State::draining:
      if (input == Input::disconnect_cancelled) return next(State::open);
      // A READ is answered only after all that was sent before it has been placed.
      if (input == Input::drained_unconfirmed)
        return next(State::confirming, Action::confirm_with_read);
      if (input == Input::drained) return next(State::ended, Action::disconnect);
      break;

    case State::confirming:
      if (input == Input::disconnect_cancelled) return next(State::open);
      // A peer that is ending too has a READ of its own out. One more round trip lets it be
      // answered.
      if (input == Input::drained) return next(State::draining, Action::confirm_with_read);
      break;

    case State::ended:
    case State::closed:
      // One end can be reported twice, by an event and by a completion, in either order.
      return Action::none;
  }

  // Events and completions have no order between them, so the peer's last messages may still be in
  // the completion queue.
  if (input == Input::peer_left || input == Input::queue_pair_failed || input == Input::failure) {
    return next(State::ended, Action::drain_and_fail);
  }
  return Action::none;
}

}  // namespace asio_rdma::detail
