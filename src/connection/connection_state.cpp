#include "connection/connection_state.hpp"

#include "internals.hpp"

namespace asio_rdma::detail {

error_code ConnectionState::adopt(Connection& handle, SetupResult result) {
  const auto state = std::make_shared<ConnectionState>(result.engine, std::move(result.info));
  if (!result.failure) {
    result.failure = failure_of([&] { state->start(std::move(*result.established)); });
  }
  if (result.failure) {
    state->close();
    state->receives_.drop();
    state->latest_failure_ = result.failure;
  }
  Internals::state(handle) = state;
  // Another context's engine must not call this handle's handlers directly.
  if (!result.on_named_context) Internals::io(handle).plain_context = nullptr;
  return result.failure ? result.failure->code() : error_code();
}

ConnectionState::ConnectionState(std::shared_ptr<Engine> engine, ConnectionInfo info)
    : IoObject(std::move(engine)),
      info_(std::move(info)),
      receives_(*this, statistics_, latest_failure_) {}

void ConnectionState::start(Established established) {
  const bool require_registered = established.options.require_registered;
  User& user = *this;
  connection_.emplace(*this, user, info_, std::move(established));
  transfers_.emplace(*this, connection_->sends(),
                     WorkRequestBuilder(connection_->domain(), connection_->limits(),
                                        require_registered, statistics_, connection_->tracer()),
                     statistics_, latest_failure_);
  receives_.use(connection_->receives());
  retain();
  connection_->start();
}

void ConnectionState::start_transfer(Transfer& operation) {
  const Lock held = begin(operation);
  if (!transfers_ || !connection_->is_open()) return refuse(operation);
  const SendQueue& sends = connection_->sends();
  // While handlers run and the adapter is busy anyway, what they begin is posted together.
  if (!sends.is_empty() && engine().is_in_handlers()) {
    transfers_->hold(operation);
    return sends.can_hold_more() ? request_visit() : post_waiting();
  }
  if (sends.has_stopped()) return transfers_->push(operation);
  transfers_->post(operation);
}

void ConnectionState::start_receive(Operation& operation) {
  const Lock held = begin(operation);
  receives_.push(operation);
}

void ConnectionState::start_disconnect(Operation& operation) {
  operation.kind = OperationKind::disconnect;
  const Lock held = begin(operation);
  if (!transfers_) return refuse(operation);
  disconnects_.push(operation);
  connection_->disconnect();
}

void ConnectionState::start_wait_disconnect(Operation& operation) {
  operation.kind = OperationKind::wait_disconnect;
  const Lock held = begin(operation);
  if (transfers_) return end_waits_.push(operation);
  refuse(operation);
}

[[gnu::noinline]] void ConnectionState::refuse(Operation& operation) {
  if (transfers_) return complete(operation, asio::error::shut_down);
  complete(operation, error_for(ending_, operation.kind, Begun::after_the_end));
}

std::optional<Message> ConnectionState::try_receive() {
  const Lock held = lock();
  if (receives_.unread() == 0 && transfers_) {
    connection_->poll();
    // The caller may be spinning for the answer to a send that is still held back.
    if (transfers_->has_waiting()) post_waiting();
  }
  return receives_.take();
}

void ConnectionState::on_visit() {
  if (!transfers_) return;
  if (transfers_->has_waiting()) post_waiting();
  connection_->on_visit(!transfers_->has_waiting());
}

[[gnu::noinline]] void ConnectionState::post_waiting() {
  if (!connection_->sends().has_stopped()) transfers_->flush();
}

[[gnu::flatten]] void ConnectionState::on_receive(const ibv_wc& completion) {
  receives_.on_arrival(completion);
}

[[gnu::flatten]] void ConnectionState::on_sends_retired() {
  transfers_->on_retired();
  if (transfers_->waiting_operations() != 0) request_visit();
}

void ConnectionState::cancel(Cancellation which) {
  receives_.cancel(which);
  cancel_in(end_waits_, which, OperationKind::wait_disconnect);
  cancel_in(disconnects_, which, OperationKind::disconnect);
  if (!transfers_) return;
  if (disconnects_.empty()) connection_->cancel_disconnect();
  transfers_->cancel(which);
  // What was behind a cancelled operation may be able to go now.
  if (transfers_->has_waiting() || !disconnects_.empty()) request_visit();
}

void ConnectionState::on_end(const Ending& ending) {
  ending_ = ending;
  const auto error_of = [this](OperationKind kind) {
    return error_for(ending_, kind, Begun::before_the_end);
  };
  if (transfers_) {
    ending_.lost_transfers = ending_.lost_transfers || transfers_->has_waiting();
    transfers_->abort(error_of(OperationKind::send));
    transfers_.reset();
  }
  if (ending_.cause == Ending::Cause::closed) {
    receives_.drop();
  } else {
    receives_.end(error_of(OperationKind::receive_message));
  }
  complete_all(disconnects_, error_of(OperationKind::disconnect));
  complete_all(end_waits_, error_of(OperationKind::wait_disconnect));
}

FailedWorkRequest ConnectionState::describe(std::uint64_t number) const {
  return transfers_->describe(number);
}

void ConnectionState::add_to(FailureContext& context) const {
  context.has_sent_messages = transfers_->has_posted(OperationKind::send);
  context.has_used_peer_memory =
      transfers_->has_posted(OperationKind::write) || transfers_->has_posted(OperationKind::read);
  // The buffers may all be posted again by the time that an overrun ends the connection.
  context.may_have_been_overrun = connection_->receives()->posted() == 0 ||
                                  statistics_.messages_received >= context.limits.receive_depth;
}

void ConnectionState::fail(const Failure& failure) {
  connection_->fail(failure);
  release();
}

void ConnectionState::close() {
  if (connection_) connection_->close();
  release();
}

bool ConnectionState::is_open() const noexcept {
  return transfers_ || (ending_.cause != Ending::Cause::disconnected && receives_.unread() != 0);
}

ConnectionLimits ConnectionState::limits() const noexcept {
  return connection_ ? connection_->limits() : ConnectionLimits();
}

std::shared_ptr<Domain> ConnectionState::domain() const noexcept {
  return connection_ ? connection_->domain() : nullptr;
}

Statistics ConnectionState::statistics() const noexcept {
  Statistics now = statistics_;
  now.probes_sent = connection_ ? connection_->sends().probes_sent() : 0;
  now.waiting_operations = transfers_ ? transfers_->waiting_operations() : 0;
  now.posted_operations = transfers_ ? transfers_->posted_operations() : 0;
  now.unread_messages = receives_.unread();
  now.pinned_bytes = transfers_ ? transfers_->pinned_bytes() : 0;
  if (const ReceivePool* const pool = receives_.pool()) {
    now.held_messages = pool->lent();
    if (!connection_->shares_receives()) now.pinned_bytes += pool->pinned_bytes();
  }
  return now;
}

std::string ConnectionState::diagnostic() const {
  if (connection_ && connection_->failure()) return connection_->failure()->what();
  return latest_failure_ ? latest_failure_->what() : "";
}

Connection::NativeHandle ConnectionState::native_handle() const noexcept {
  return connection_ ? connection_->native_handle() : Connection::NativeHandle();
}

}  // namespace asio_rdma::detail
