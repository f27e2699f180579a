// What a stream does while it is up: reads and writes, and the protocol's steps and notices.

#include "device/addresses.hpp"
#include "stream/stream_state.hpp"
#include "transfer/segments.hpp"

namespace asio_rdma::detail {

void StreamState::start_transfer(Transfer& operation, OperationKind direction,
                                 Clock::time_point expiry) {
  const Lock held = begin(operation, direction);
  // ssl::stream posts by an empty read, even while a real one is pending.
  if (operation.size == 0) {
    complete(operation, {});
  } else if (phase_ == Phase::open) {
    enqueue(direction == OperationKind::read ? reads_ : writes_, operation, expiry);
  } else {
    complete(operation, phase_ == Phase::connecting ? asio::error::not_connected
                                                    : asio::error::bad_descriptor);
  }
  leave_call();
}

// Every call and every handler ends here, so each only has to note what happened.
void StreamState::advance() {
  if (phase_ == Phase::open || phase_ == Phase::lingering) {
    // A pending receive may already hold an earlier notice than those that are queued.
    if (!receiving_) take_arrived_notices();
    if (broken_ && !receiving_ && !disconnecting_) end(broken_);
    serve_reads();
    serve_writes();
    while (!broken_ && !ended_) {
      const std::optional<rsocket::Step> step = protocol_->take_step();
      if (!step) break;
      send(*step);
    }
    if (protocol_->has_said_goodbye() && !broken_ && !ended_ && !disconnecting_) {
      disconnecting_ = true;
      connection_.async_disconnect(callback<&StreamState::on_disconnected>());
    }
    adjust_receive();
  }
  if (ended_ && phase_ != Phase::open) {
    phase_ = Phase::closed;
    complete_all(closes_, outcome_of_close());
  }
  adjust_timer();
}

// No more than were there at first, or a peer could keep the thread here.
void StreamState::take_arrived_notices() {
  for (std::size_t count = 0; count < StreamMemory::receive_depth && !ended_; ++count) {
    std::optional<Message> message = connection_.try_receive_message();
    if (!message) return;
    take_notice(std::move(*message));
  }
}

// The message's end posts its receive again, before any credit that stands for it.
void StreamState::take_notice(Message message) {
  const asio::const_buffer bytes = message.data();
  try {
    protocol_->on_received(
        {.immediate = message.immediate(),
         .written_size = message.written_size(),
         .message = {static_cast<const std::byte*>(bytes.data()), bytes.size()}});
  } catch (const rsocket::Violation& violation) {
    fail(Failure(error::protocol_violation, "the peer " + to_string(connection_.remote_endpoint()) +
                                                " was cut off, since " + violation.what()));
  }
}

void StreamState::serve_reads() {
  while (!reads_.operations.empty()) {
    Transfer& operation = reads_.operations.front();
    while (operation.result != operation.size) {
      const std::span<const std::byte> bytes = protocol_->readable();
      if (bytes.empty()) break;
      const std::size_t size = std::min(bytes.size(), operation.size - operation.result);
      operation.cursor = scatter(bytes.data(), size, operation.segments, operation.cursor);
      operation.result += size;
      protocol_->consume(size);
    }
    if (operation.result != 0) {
      complete(reads_.operations.pop(), {});
    } else if (protocol_->has_all_bytes() || ended_) {
      complete_all(reads_, protocol_->has_all_bytes() ? asio::error::eof : ended_);
    } else {
      return;
    }
  }
}

void StreamState::serve_writes() {
  if (writes_.operations.empty()) return;
  if (!protocol_->accepts_bytes()) return complete_all(writes_, asio::error::broken_pipe);
  if (ended_) return complete_all(writes_, ended_);
  while (!broken_ && !writes_.operations.empty()) {
    Transfer& operation = writes_.operations.front();
    while (operation.result != operation.size) {
      const std::span<std::byte> room = protocol_->writable();
      if (room.empty()) break;
      const std::size_t size = std::min(room.size(), operation.size - operation.result);
      operation.cursor = gather(operation.segments, operation.cursor, room.data(), size);
      operation.result += size;
      protocol_->commit(size);
    }
    if (operation.result == 0) return;
    complete(writes_.operations.pop(), {});
  }
}

void StreamState::send(const rsocket::Step& step) {
  StreamMemory::Cell& cell = memory_->next_cell();
  asio::const_buffer bytes(step.bytes.data(), step.bytes.size());
  if (step.announcement) bytes = asio::buffer(cell.announcement = *step.announcement);
  const RemoteBuffer target{step.address, bytes.size(), step.key};
  const auto on_step = [self = shared_from_this()](error_code error, std::size_t) {
    Lock held(self->mutex_);
    self->on_sent(error);
    self->leave_handler(held);
  };
  if (!iwarp_) {
    connection_.async_write(bytes, target, {.immediate = step.notice.bits()}, on_step);
    return;
  }
  // If the write fails, so does the send behind it.
  if (bytes.size() != 0) connection_.async_write(bytes, target, [](error_code, std::size_t) {});
  cell.notice = step.notice.bits();
  connection_.async_send(asio::buffer(&cell.notice, sizeof cell.notice), on_step);
}

void StreamState::on_sent(error_code error) {
  if (error && !broken_) broken_ = error;
  if (!error) protocol_->on_step_complete();
}

void StreamState::on_message(error_code error, Message message) {
  receiving_ = false;
  const bool cancelled = std::exchange(receive_cancelled_, false);
  if (ended_ || (cancelled && error == asio::error::operation_aborted)) return;
  if (!error) return take_notice(std::move(message));
  if (!broken_) broken_ = error;
}

// A receive that is pending keeps run() from returning, so there is one only while it is needed.
void StreamState::adjust_receive() {
  if (ended_) return;
  const bool needed = !broken_ && (!reads_.operations.empty() || protocol_->has_backlog());
  if (needed && !receiving_) {
    receiving_ = true;
    connection_.async_receive_message(callback<&StreamState::on_message>());
  }
  // Cancelling would also hit steps that are not yet posted, and those keep run() going anyway.
  const bool alone = broken_ || protocol_->steps_in_flight() == 0;
  if (!needed && receiving_ && alone && !disconnecting_ && !receive_cancelled_) {
    receive_cancelled_ = true;
    connection_.cancel();
  }
}

}  // namespace asio_rdma::detail
