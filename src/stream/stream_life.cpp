// How a stream begins, and how it ends.

#include "internals.hpp"
#include "stream/stream_service.hpp"
#include "stream/stream_state.hpp"

namespace asio_rdma::detail {

std::shared_ptr<StreamState> StreamState::make(const IoExecutor& io, const StreamOptions& options) {
  auto state = std::make_shared<StreamState>(io, options);
  abandon_with_context(io.executor, state);
  return state;
}

StreamState::StreamState(const IoExecutor& io, const StreamOptions& options)
    : io_(io), options_(options), timer_(io.executor) {}

void StreamState::start_connect(Operation& operation, const Dialer::Server& server,
                                const asio::ip::address& source, Clock::time_point expiry) {
  const Lock held = begin(operation, OperationKind::write);
  enqueue(connects_, operation, expiry);
  if (phase_ == Phase::connecting) {
    const ConnectionOptions options = connection_options_for(options_);
    Connector& connector = connector_.emplace(io_.executor, options);
    connector.set_source_address(source);
    Internals::dialer(connector) =
        std::make_shared<Dialer>(Engine::of(io_.executor), io_, options, stream_layer(options_));
    if (server.endpoint) {
      connector.async_connect(*server.endpoint, callback<&StreamState::on_connected>());
    } else {
      connector.async_connect(server.host, server.service, callback<&StreamState::on_connected>());
    }
  }
  leave_call();
}

void StreamState::on_connected(error_code error, Connection connection) {
  if (phase_ != Phase::connecting) return;
  connector_.reset();
  connection_ = std::move(connection);
  if (error) {
    end(error);
  } else {
    begin_protocol(rsocket::Protocol::Role::client);
  }
  complete_all(connects_, ended_);
}

void StreamState::adopt(error_code error, Connection connection) {
  const Lock held(mutex_);
  connection_ = std::move(connection);
  if (error) return end(error);
  begin_protocol(rsocket::Protocol::Role::server);
  leave_call();
}

void StreamState::begin_protocol(rsocket::Protocol::Role role) {
  const Device device = connection_.device();
  iwarp_ = device.transport() == Transport::iwarp;
  memory_ = std::static_pointer_cast<StreamMemory>(
      ask<std::shared_ptr<void>>(Internals::state(connection_), &ConnectionState::take_attachment));
  try {
    protocol_.emplace(memory_->for_protocol(), memory_->hello(),
                      hello_in(connection_.peer_private_data(), device), role, iwarp_);
    phase_ = Phase::open;
  } catch (const Failure& failure) {
    fail(failure);
  }
}

error_code StreamState::shut_down(Stream::shutdown_type what) {
  const Lock held(mutex_);
  if (phase_ == Phase::connecting) return asio::error::not_connected;
  if (phase_ != Phase::open) return asio::error::bad_descriptor;
  if (what != Stream::shutdown_send) protocol_->shut_down_receiving();
  if (what != Stream::shutdown_receive) protocol_->shut_down_sending();
  leave_call();
  return {};
}

void StreamState::close() {
  const Lock held(mutex_);
  complete_all(closes_, asio::error::operation_aborted);
  begin_closing();
  leave_call();
}

void StreamState::start_close(Operation& operation, Clock::time_point expiry) {
  const Lock held = begin(operation, OperationKind::write);
  if (phase_ == Phase::connecting || phase_ == Phase::open) {
    begin_closing();
    enqueue(closes_, operation, expiry);
  } else {
    complete(operation, asio::error::bad_descriptor);
  }
  leave_call();
}

void StreamState::begin_closing() {
  complete_all(connects_, asio::error::operation_aborted);
  complete_all(reads_, asio::error::operation_aborted);
  complete_all(writes_, asio::error::operation_aborted);
  if (phase_ == Phase::connecting) return end(asio::error::operation_aborted);
  if (phase_ != Phase::open) return;
  phase_ = Phase::lingering;
  linger_end_ = expiry(Clock::now(), options_.linger);
  protocol_->disconnect();
  // Nothing may have been pending to hear of it, and the context may be ending.
  if (!broken_ && !receiving_) {
    take_arrived_notices();
    if (!connection_.is_open()) broken_ = asio::error::connection_reset;
  }
}

void StreamState::abort() {
  const Lock held(mutex_);
  complete_all(closes_, asio::error::operation_aborted);
  begin_closing();
  end(asio::error::operation_aborted);
  leave_call();
}

void StreamState::on_disconnected(error_code error) {
  disconnecting_ = false;
  disconnected_in_order_ = !error;
  if (!broken_) broken_ = error ? error : asio::error::eof;
}

void StreamState::fail(const Failure& failure) {
  if (!ended_) diagnostic_ = failure.what();
  end(failure.code());
}

void StreamState::end(error_code error) {
  if (phase_ == Phase::connecting) phase_ = Phase::closed;
  if (ended_) return;
  // Only the peer's goodbye makes an end of file.
  ended_ = error == asio::error::eof ? asio::error::connection_reset : error;
  if (diagnostic_.empty() && !ended_in_order()) diagnostic_ = connection_.diagnostic();
  connector_.reset();
  connection_.close();
  if (memory_) memory_->deregister();
}

error_code StreamState::outcome_of_close() const noexcept {
  if (!protocol_) return {};
  if (protocol_->undelivered() != 0) {
    return protocol_->peer_has_left() ? asio::error::broken_pipe : ended_;
  }
  return ended_in_order() ? error_code() : ended_;
}

// Our goodbye need not reach a peer that has said its own. But after a mere shutdown the peer still
// reads, so it must at least have been heard leaving: on iWARP, silence may hide lost bytes.
bool StreamState::ended_in_order() const noexcept {
  if (!protocol_) return false;
  return disconnected_in_order_ || protocol_->peer_has_left() ||
         (protocol_->peer_is_done() && ended_ == asio::error::connection_reset);
}

void StreamState::abandon() {
  Lock held(mutex_);
  timer_.reset();
  complete_all(closes_, asio::error::operation_aborted);
  begin_closing();
  end(asio::error::operation_aborted);
  phase_ = Phase::closed;
  OperationQueue<> doomed = std::exchange(finished_, {});
  held.unlock();
  while (!doomed.empty()) {
    Operation& operation = doomed.pop();
    operation.finish(operation, Operation::Ending::discard);
  }
}

StreamState::Status StreamState::status() const {
  const Lock held(mutex_);
  return {
      .is_open = phase_ == Phase::connecting || phase_ == Phase::open,
      .is_reading = pending_reads_ != 0,
      .is_writing = pending_writes_ != 0,
      .has_connected = protocol_.has_value(),
  };
}

Description StreamState::description() const {
  const Lock held(mutex_);
  if (!protocol_) return {};
  return {connection_.local_endpoint(), connection_.remote_endpoint(), connection_.device(), {}};
}

std::string StreamState::diagnostic() const {
  const Lock held(mutex_);
  return diagnostic_;
}

}  // namespace asio_rdma::detail
