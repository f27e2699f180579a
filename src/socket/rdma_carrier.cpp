#include "socket/rdma_carrier.hpp"

#include "device/addresses.hpp"

namespace asio_rdma::detail {

RdmaCarrier::RdmaCarrier(SocketView& socket, Established& established, Growth of_receives,
                         Growth of_sends)
    : socket_(socket),
      memory_(std::move(established.memory)),
      receive_buffer_(socket.owner, established.domain, of_receives.access,
                      of_receives.strain_per_lap, [this] { return inflow(); }),
      send_buffer_(socket.owner, established.domain, of_sends.access, of_sends.strain_per_lap,
                   [this] { return outflow(); }),
      keepalive_(established.options.keepalive),
      role_(established.role),
      connection_(socket.owner, *this, socket.info, std::move(established)),
      sends_(connection_.sends()),
      sending_(socket.owner, [this] { connection_.signal_unsignalled(); }) {}

void RdmaCarrier::apply(const SocketOptions& options) {
  const auto as_size = [](int number) { return static_cast<std::size_t>(std::max(number, 0)); };
  if (const auto size = options.number_of({SOL_SOCKET, SO_RCVBUF})) {
    set_receive_buffer_size(as_size(*size));
  }
  if (const auto size = options.number_of({SOL_SOCKET, SO_SNDBUF})) {
    set_send_buffer_size(as_size(*size));
  }
  if (const auto is_on = options.number_of({SOL_SOCKET, SO_KEEPALIVE})) {
    const Clock::duration pause =
        keepalive_.count() > 0 ? keepalive_ : ConnectionOptions().keepalive;
    connection_.set_keepalive(*is_on != 0 ? pause : Clock::duration());
  }
}

[[gnu::noinline]] void RdmaCarrier::cut_off(const std::exception& violation) {
  failure_.emplace(error::protocol_violation, "the peer " + to_string(socket_.info.remote) +
                                                  " was cut off, since " + violation.what());
}

void RdmaCarrier::disconnect() {
  if (!std::exchange(is_disconnecting_, true)) connection_.disconnect();
}

void RdmaCarrier::abort(const Failure& failure) {
  if (!failure_ && !ended_) failure_ = failure;
  end();
  advance();
}

void RdmaCarrier::on_end(const Ending& ending) {
  if (ended_) return;
  // The peer's leaving can overtake the completion of the goodbye that it answers.
  const bool is_answer =
      ending.cause == Ending::Cause::peer_left && peers_goodbye() == Goodbye::may_answer_by_leaving;
  has_disconnected_ =
      is_answer ||
      (is_disconnecting_ && !error_for(ending, OperationKind::disconnect, Begun::before_the_end));
  // Only the peer's goodbye makes an end of file.
  ended_ = ending.cause == Ending::Cause::failed ? ending.failure : asio::error::connection_reset;
  if (failure_) ended_ = failure_->code();
  socket_.owner.request_visit();
}

// The order matters: the queue pair, then the keys, and only then the handlers.
[[gnu::noinline]] void RdmaCarrier::end() {
  if (std::exchange(has_let_go_, true)) return;
  connection_.close();
  let_go();
  memory_->deregister();
  receive_buffer_.deregister();
  send_buffer_.deregister();
  sending_.set(false);
  socket_.owner.engine().blocked_threads().wake(&socket_.owner);
}

// Our goodbye need not reach a peer that has said its own. But after a mere shutdown the peer still
// reads, so it must at least have been heard leaving: on iWARP, silence may hide lost bytes.
bool RdmaCarrier::ended_in_order() const noexcept {
  const Goodbye goodbye = peers_goodbye();
  return has_disconnected_ || goodbye == Goodbye::complete ||
         (goodbye == Goodbye::may_leave && ended_ == asio::error::connection_reset);
}

std::string RdmaCarrier::diagnostic() const {
  if (failure_) return failure_->code() == asio::error::operation_aborted ? "" : failure_->what();
  return connection_.failure() && !ended_in_order() ? connection_.failure()->what() : "";
}

}  // namespace asio_rdma::detail
