#include "random/connection_end.hpp"

#include <cstring>

namespace asio_rdma::test {

ConnectionEnd::ConnectionEnd(Round& round, std::size_t side, Connection connection,
                             bool leaves_early)
    : Actor(round, side),
      domain_(connection.domain()),
      limits_(connection.limits()),
      leaves_early_(leaves_early),
      has_atomics_(!on_iwarp()),
      half_(round.scale() + 64),
      connection_(std::make_unique<Connection>(std::move(connection))) {
  exposed_ =
      MemoryRegion::allocate(domain_, half_ + std::min<std::size_t>(half_, 1 << 20), all_access);
  const ByteView start = random_payload(dice, round.scale());
  asio::buffer_copy(exposed_.buffer(), asio::buffer(start.data(), start.size()));
}

void ConnectionEnd::meet(ConnectionEnd& peer) {
  peer_ = &peer;
  shadow_ = bytes_of(peer.exposed_.buffer());
}

void ConnectionEnd::step() {
  if (leaves_early_ && !leaving_ && dice.one_in(70)) return leave();
  const std::size_t roll = dice.below(100);
  if (roll < 22) return send();
  if (roll < 36) return write();
  if (roll < 42) return write_with_immediate();
  if (roll < 56) return random_read();
  if (roll < 62) return atomic();
  if (roll < 65) return refused_transfer();
  if (roll < 77) return receive(false);
  if (roll < 81) return try_receive();
  if (roll < 83) return release_held();
  if (roll < 85) return wait_for_end();
  if (roll < 94) return cancel_by_slot();
  if (roll < 96) return cancel_all(*connection_);
  move(connection_);
}

void ConnectionEnd::rest() {
  release_held();
  if (is_closed()) return;
  if (!saw_eof_ && pending(Attempt::incoming) == 0) receive(true);
  if (leaving_) {
    if (!disconnect_is_over_ && disconnects_.empty()) disconnect();
  } else if (is_out_of_steps() && pending(Attempt::outgoing) == 0) {
    // A read is answered only once all before it has been placed.
    if (!std::exchange(last_read_begun_, true)) return read({0, 1}, true);
    if (saw_eof_ || (settled_ && peer_->settled_)) leave();
  }
}

bool ConnectionEnd::is_stuck(const Attempt& call) const {
  if (call.queue == Attempt::outgoing || anyone_leaves()) return false;
  return call.queue == Attempt::other || peer_->messages_begun_ == received_.size();
}

std::string ConnectionEnd::diagnostic() const {
  return connection_ ? connection_->diagnostic() : "";
}

void ConnectionEnd::send() {
  const ByteView bytes = random_payload(dice, next_size(peer_->limits_.receive_buffer_size));
  PostOptions options{.fence = dice.one_in(8)};
  if (!on_iwarp() && dice.one_in(3)) options.immediate = static_cast<std::uint32_t>(dice.word());
  SentMessage* message = log_message({bytes, options.immediate});
  if (message == nullptr) return;
  Attempt& call = begin_transfer("send", std::make_unique<Buffers>(dice, domain_, bytes));
  connection_->async_send(call.buffers->pieces(), options, message_handler(call, *message));
}

void ConnectionEnd::write() {
  const Range range = random_range();
  const ByteView bytes = random_payload(dice, range.size);
  const PostOptions options{.fence = may_overtake(range, false) || dice.one_in(8)};
  Attempt& call = begin_transfer(
      (options.fence ? "fenced write at " : "write at ") + std::to_string(range.offset),
      std::make_unique<Buffers>(dice, domain_, bytes));
  const auto check = [this, &call, range, bytes](error_code error, std::size_t size) {
    if (!transfer_succeeded(call, error)) return;
    expect(size == range.size, "a write reports its size");
    std::copy(bytes.begin(), bytes.end(), shadow_.data() + range.offset);
  };
  connection_->async_write(call.buffers->pieces(), remote(range), options,
                           handler<std::size_t>(call, check));
}

void ConnectionEnd::write_with_immediate() {
  if (on_iwarp()) return write();
  const std::size_t offset = half_ + second_half_used_;
  const ByteView bytes = random_payload(dice, next_size((shadow_.size() - offset) / 2));
  second_half_used_ += bytes.size();
  const PostOptions options{.immediate = static_cast<std::uint32_t>(offset)};
  SentMessage* message = log_message({bytes, options.immediate, true});
  Attempt& call =
      begin_transfer("write with immediate", std::make_unique<Buffers>(dice, domain_, bytes));
  connection_->async_write(call.buffers->pieces(), remote({offset, bytes.size()}), options,
                           message_handler(call, *message));
}

void ConnectionEnd::random_read() { read(random_range(), false); }

void ConnectionEnd::read(Range range, bool is_last) {
  Attempt& call = begin_transfer("read at " + std::to_string(range.offset),
                                 std::make_unique<Buffers>(dice, domain_, range.size));
  const auto fetch = fetches_.insert(fetches_.end(), {range, true});
  const auto check = [this, &call, range, fetch, is_last](error_code error, std::size_t size) {
    fetches_.erase(fetch);
    const bool succeeded = transfer_succeeded(call, error);
    const Bytes bytes = call.buffers->take(range.size);
    if (!succeeded) return;
    expect(size == range.size, "a read reports its size");
    expect(same_bytes(bytes, ByteView(shadow_).subspan(range.offset, size)),
           "a read sees all earlier writes, and no later fenced one");
    if (!is_last) return;
    settled_ = true;
    if (dice.one_in(2)) peer_->wake();
  };
  connection_->async_read(call.buffers->pieces(), remote(range), handler<std::size_t>(call, check));
}

void ConnectionEnd::atomic() {
  const Range range{8 * dice.below(dice.one_in(2) ? 2 : half_ / 8), 8};
  if (!has_atomics_ || may_overtake(range, true)) return send();
  const auto shadow_word = [this, range] {
    std::uint64_t word = 0;
    std::memcpy(&word, &shadow_[range.offset], sizeof word);
    return word;
  };
  const bool adds = dice.one_in(2);
  const std::uint64_t operand = dice.word();
  const std::uint64_t guess = dice.one_in(4) ? dice.word() : shadow_word();
  Attempt& call =
      begin_transfer((adds ? "fetch_add at " : "compare_swap at ") + std::to_string(range.offset));
  const auto fetch = fetches_.insert(fetches_.end(), {range, false});
  const auto then =
      handler<std::uint64_t>(call, [=, this, &call](error_code error, std::uint64_t before) {
        fetches_.erase(fetch);
        if (!transfer_succeeded(call, error)) return;
        expect(before == shadow_word(), "an atomic gives the word as it was");
        const std::uint64_t swapped = before == guess ? operand : before;
        const std::uint64_t after = adds ? before + operand : swapped;
        std::memcpy(&shadow_[range.offset], &after, sizeof after);
      });
  if (adds) {
    connection_->async_fetch_add(remote(range), operand, then);
  } else {
    connection_->async_compare_swap(remote(range), guess, operand, then);
  }
}

void ConnectionEnd::refused_transfer() {
  const ByteView bytes = random_payload(dice, dice.between(1, 60));
  Attempt& call = begin_transfer("refused", std::make_unique<Buffers>(dice, domain_, bytes));
  const auto refused_with = [&](error_code refusal) {
    return [this, &call, refusal](error_code error, auto) {
      transfer_succeeded(call, error, refusal);
    };
  };
  const auto& pieces = call.buffers->pieces();
  const RemoteBuffer too_short = remote({0, bytes.size() - 1});
  const auto out_of_bounds = handler<std::size_t>(call, refused_with(error::out_of_bounds));
  if (dice.one_in(3)) {
    connection_->async_write(pieces, too_short, PostOptions(), out_of_bounds);
  } else if (dice.one_in(2)) {
    connection_->async_read(pieces, too_short, out_of_bounds);
  } else if (has_atomics_) {
    connection_->async_fetch_add(
        remote({dice.between(1, 7), 8}), 1,
        handler<std::uint64_t>(call, refused_with(error::misaligned_atomic)));
  } else {
    connection_->async_send(
        pieces, PostOptions{.immediate = 1},
        handler<std::size_t>(call, refused_with(asio::error::operation_not_supported)));
  }
}

Attempt& ConnectionEnd::begin_transfer(std::string name, std::unique_ptr<Buffers> buffers) {
  Attempt& call = begin(Attempt::outgoing, std::move(name), std::move(buffers));
  if (disconnect_is_over_ || (!disconnects_.empty() && !disconnects_.back()->cancelled)) {
    must_be_shut_down_.push_back(call.number);
  }
  return call;
}

bool ConnectionEnd::transfer_succeeded(const Attempt& call, error_code error, error_code refusal) {
  if (was_turned_away(call, error)) {
    shadow_is_exact_ = shadow_is_exact_ && !call.cut_by_close;
    return false;
  }
  if (error == asio::error::shut_down) {
    expect(leaving_, "only this end's disconnect gives shut_down");
    return false;
  }
  if (error == asio::error::connection_reset && peer_->leaving_) {
    transfer_failed_ = true;
    shadow_is_exact_ = false;
    wind_down();
    return false;
  }
  expect(std::count(must_be_shut_down_.begin(), must_be_shut_down_.end(), call.number) == 0,
         "a transfer that is begun behind a disconnect gives shut_down");
  expect_error(error, refusal);
  expect_in_order(call);
  expect(error || !transfer_failed_, "no transfer succeeds behind one that failed");
  return !error;
}

SentMessage* ConnectionEnd::log_message(const SentMessage& message) {
  const auto used =
      static_cast<std::size_t>(std::count_if(sent_.begin(), sent_.end(), [](const auto& each) {
        return each.fate != SentMessage::withheld;
      }));
  // One buffer is set aside for the greeting.
  if (on_iwarp() && used + 1 >= peer_->limits_.receive_depth + released_by_peer_) return nullptr;
  released_before_message_.at(sent_.size()) = released_;
  ++messages_begun_;
  return &sent_.emplace_back(message);
}

Actor::Handler<std::size_t> ConnectionEnd::message_handler(Attempt& call, SentMessage& message) {
  return handler<std::size_t>(call, [this, &call, &message](error_code error, std::size_t size) {
    message.fate = fate_of(call, error, error == asio::error::shut_down);
    if (!transfer_succeeded(call, error)) return;
    expect(size == message.bytes.size(), "a message reports its size");
    if (!message.is_write) return;
    std::copy(message.bytes.begin(), message.bytes.end(),
              shadow_.data() + message.immediate.value_or(0));
  });
}

ConnectionEnd::Range ConnectionEnd::random_range() {
  const std::size_t size = next_size();
  return {dice.size(half_ - size - 1), size};
}

RemoteBuffer ConnectionEnd::remote(Range range) const {
  return peer_->exposed_.remote().slice(range.offset, range.size);
}

bool ConnectionEnd::may_overtake(Range range, bool reads_only) const {
  return std::any_of(fetches_.begin(), fetches_.end(), [&](const Fetch& fetch) {
    return (fetch.is_read || !reads_only) && fetch.range.offset < range.offset + range.size &&
           range.offset < fetch.range.offset + fetch.range.size;
  });
}

void ConnectionEnd::receive(bool whole) {
  const std::size_t largest = limits_.receive_buffer_size;
  if (dice.one_in(largest > 100'000 ? 8 : 2)) {
    const std::size_t room = whole || dice.one_in(2) ? largest : dice.size(largest);
    Attempt& call =
        begin(Attempt::incoming, "receive", std::make_unique<Buffers>(dice, domain_, room));
    const auto check = [this, &call, room](error_code error, std::size_t size) {
      Bytes bytes = call.buffers->take(size);
      if (error == asio::error::message_size) {
        expect_in_order(call);
        next_message_exceeds_ = std::max(next_message_exceeds_, room + 1);
      } else if (receive_succeeded(call, error)) {
        log_arrival({.bytes = std::move(bytes), .is_copy = true});
        ++released_;
      }
    };
    return connection_->async_receive(call.buffers->pieces(), handler<std::size_t>(call, check));
  }
  Attempt& call = begin(Attempt::incoming, "receive_message");
  connection_->async_receive_message(
      handler<Message>(call, [this, &call](error_code error, Message message) {
        expect(static_cast<bool>(message) == !error, "a message comes exactly with success");
        if (receive_succeeded(call, error)) take(std::move(message));
      }));
}

void ConnectionEnd::try_receive() {
  // A pending receive may hold an earlier message already.
  if (pending(Attempt::incoming) != 0) return;
  std::optional<Message> message = connection_->try_receive_message();
  note(message ? "try_receive_message: one" : "try_receive_message: none");
  if (!message) return;
  expect(!is_closed(), "close() drops unread messages");
  take(std::move(*message));
}

bool ConnectionEnd::receive_succeeded(const Attempt& call, error_code error) {
  if (was_turned_away(call, error)) return false;
  expect_in_order(call);
  if (!error) return true;
  expect_error(error, anyone_leaves() ? asio::error::eof : success);
  expect(next_message_exceeds_ == 0, "a message that did not fit stays queued");
  saw_eof_ = true;
  return false;
}

void ConnectionEnd::take(Message message) {
  Bytes bytes = bytes_of(message.data());
  ReceivedMessage arrival{bytes, message.immediate()};
  if (const std::optional<std::size_t> written = message.written_size()) {
    expect(bytes.empty(), "a write's message has no bytes");
    arrival.is_write = true;
    arrival.bytes =
        bytes_of(asio::buffer(exposed_.buffer() + message.immediate().value_or(0), *written));
  }
  log_arrival(std::move(arrival));
  held_.emplace_back(std::move(message), std::move(bytes));
  if (!dice.one_in(3)) release_held();
}

void ConnectionEnd::log_arrival(ReceivedMessage message) {
  expect(!saw_eof_, "no message follows eof");
  expect(message.bytes.size() >= std::exchange(next_message_exceeds_, 0),
         "message_size comes only for a message that does not fit");
  expect(received_.size() < peer_->messages_begun_, "no message arrives that was not sent");
  // Cancelled messages only make this an older figure.
  released_by_peer_ = peer_->released_before_message_.at(received_.size());
  received_.push_back(std::move(message));
}

void ConnectionEnd::release_held() {
  for (const auto& [message, bytes] : held_) {
    expect(same_bytes(bytes_of(message.data()), bytes), "a held message does not change");
  }
  released_ += held_.size();
  held_.clear();
}

void ConnectionEnd::leave() {
  leaving_ = true;
  wind_down();
  if (!dice.one_in(3)) return disconnect();
  close(connection_);
  exposed_when_closed_ = bytes_of(exposed_.buffer());
}

void ConnectionEnd::disconnect() {
  Attempt& call = begin(Attempt::other, "disconnect");
  disconnects_.push_back(&call);
  connection_->async_disconnect(handler(call, [this, &call](error_code error, auto) {
    std::erase(disconnects_, &call);
    if (was_turned_away(call, error)) return;
    disconnect_is_over_ = true;
    if (error == asio::error::connection_reset && transfer_failed_) return;
    if (error == error::delivery_unknown && on_iwarp() && peer_->leaving_) return;
    expect_error(error, success);
    confirmed_by_disconnect_ = !peer_->leaving_;
  }));
}

void ConnectionEnd::wait_for_end() {
  Attempt& call = begin(Attempt::other, "wait_disconnect");
  connection_->async_wait_disconnect(handler(call, [this, &call](error_code error, auto) {
    if (was_turned_away(call, error)) return;
    expect_error(error, success);
    expect(anyone_leaves(), "a wait ends only with the connection");
  }));
}

void ConnectionEnd::expect_delivered() const {
  // On iWARP success alone says only that the local adapter has the bytes.
  const bool arrived = !on_iwarp() || settled_ || confirmed_by_disconnect_;
  expect_ordered_delivery(sent_, peer_->received_, arrived && peer_->saw_eof_);
  const Bytes memory = bytes_of(peer_->exposed_.buffer());
  expect(!arrived || !shadow_is_exact_ || same_bytes(memory, shadow_),
         "the peer's memory holds exactly the writes and atomics that succeeded");
  expect(!peer_->is_closed() || same_bytes(memory, peer_->exposed_when_closed_),
         "no peer reaches the memory after close() has returned");
}

}  // namespace asio_rdma::test
