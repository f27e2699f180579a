#include "message/tcp_messages.hpp"

#include <boost/endian/conversion.hpp>

#include "device/addresses.hpp"
#include "memory/adopted_memory.hpp"
#include "message/message_memory.hpp"

namespace asio_rdma::detail {
namespace {

/// After so many steps in one direction, the context's other work gets its turn.
constexpr int steps_per_advance = 32;

}  // namespace

TcpMessages::TcpMessages(SocketView& socket, TcpSocket tcp, const MessageOptions& options)
    : TcpCarrier(socket, std::move(tcp), options.send_timeout),
      options_(options),
      control_bytes_(messages::encode(MessageMemory::hello_for(options))),
      control_(asio::buffer(control_bytes_)),
      reader_(options.max_message_size),
      hello_expiry_(expiry(Clock::now(), options.connect_timeout)),
      peer_check_([this] {
        poll();
        peer_check_is_due_ = true;
        this->socket().owner.request_visit();
      }) {}

[[gnu::flatten]] void TcpMessages::advance() {
  bool has_more_input = true;
  for (int steps = 0; has_more_input && steps < steps_per_advance; ++steps) {
    has_more_input = receive_some();
  }
  if (has_more_input) socket().owner.request_visit();
  for (int steps = 1; send_some(); ++steps) {
    if (steps >= steps_per_advance) break;
  }

  const bool is_sending =
      control_.size() != 0 || (reader_.hello() && !socket().writes.empty()) || has_marks_due();
  if (peer_check_is_due_ || receiving_ != nullptr || !reader_.hello()) watch_the_peer();
  if (closing_ && !is_sending && socket().writes.empty() && !has_more_input) {
    linger();
    if (has_ended()) peer_check_.clear();
    return;
  }
  wait_for(!socket().reads.empty() || reads_unasked(), is_sending);
}

// A send that cannot go on may be waiting for a peer that receives no more, or for one that must
// finish its own send first.
bool TcpMessages::reads_unasked() noexcept {
  if (reader_.has_message() && !receives_ended_) return false;
  return closing_ || awaits_hello() || (is_send_blocked() && !socket().writes.empty());
}

bool TcpMessages::has_marks_due() const noexcept {
  const bool ends = sends_ == Sends::are_finishing && socket().writes.empty();
  return can_send_marks_ && (stop_ == Stop::due || ends);
}

bool TcpMessages::awaits_hello() const noexcept {
  return !reader_.hello() && (socket().writes.has_waiting() || socket().reads.has_waiting());
}

bool TcpMessages::send_some() {
  PendingTransfers& writes = socket().writes;
  if (control_.size() != 0) return send_some_control();
  if (sending_ != nullptr) return send_some_of(*sending_);
  if (has_marks_due()) return prepare_marks();
  if (!writes.has_waiting() || !reader_.hello()) return false;

  Transfer& operation = writes.front();
  if (operation.size > reader_.hello()->max_message_size) {
    writes.complete_front(asio::error::message_size);
  } else if (AdoptedMemory::overlaps(operation.segments)) {
    writes.complete_front(error::adopted_memory);
  } else {
    // A message that has begun must be finished.
    if ((operation.flags & MSG_DONTWAIT) != 0 && !has_room_to_send()) return false;
    return send_some_of(operation);
  }
  return true;
}

[[gnu::noinline]] bool TcpMessages::prepare_marks() {
  std::size_t size = 0;
  const auto add = [&](std::uint64_t mark) {
    boost::endian::store_big_u64(reinterpret_cast<unsigned char*>(&control_bytes_[size]), mark);
    size += sizeof mark;
  };
  if (stop_ == Stop::due) {
    stop_ = Stop::told;
    add(messages::stop_mark | static_cast<std::uint32_t>(statistics_.messages_received + skipped_));
  }
  if (has_marks_due()) {
    sends_ = Sends::have_ended;
    add(messages::end_mark);
  }
  control_ = asio::buffer(control_bytes_, size);
  poll();  // A full socket usually has room for these few bytes still.
  return true;
}

[[gnu::noinline]] bool TcpMessages::send_some_control() {
  const std::size_t size = send_overhead(control_);
  control_ += size;
  if (send_error()) fail_sends(send_error());
  return size != 0;
}

// `bytes_posted` counts the size field too.
bool TcpMessages::send_some_of(Transfer& operation) {
  const messages::SizeField field = operation.size;
  const asio::const_buffer prefix =
      asio::const_buffer(field.data(), sizeof field) + operation.bytes_posted;
  const std::size_t size = send(operation.segments, operation.cursor, prefix);
  if (send_error()) fail_sends(send_error());
  if (size == 0) return false;

  PendingTransfers& writes = socket().writes;
  operation.bytes_posted += size;
  if (operation.bytes_posted != sizeof field + operation.size) {
    operation.cursor.advance(size - std::min(size, prefix.size()));
    if (sending_ == nullptr) sending_ = &writes.take();
    return true;
  }
  operation.result = operation.size;
  ++statistics_.messages_sent;
  statistics_.bytes_sent += operation.size;
  std::exchange(sending_, nullptr) != nullptr ? writes.complete_taken(operation)
                                              : writes.complete_front();
  return true;
}

// A message that never left counts against `async_close`.
[[gnu::noinline]] void TcpMessages::fail_sends(error_code error) {
  has_lost_sends_ = has_lost_sends_ || !socket().writes.empty();
  end_sends(error);
}

error_code TcpMessages::outcome_of_close() const noexcept {
  const std::optional<std::uint32_t> taken = reader_.taken_by_peer();
  if (const error_code outcome = TcpCarrier::outcome_of_close(); outcome && !taken) return outcome;
  const bool lacks_some = taken && *taken != static_cast<std::uint32_t>(statistics_.messages_sent);
  return has_lost_sends_ || lacks_some ? asio::error::broken_pipe : error_code();
}

// Without the end mark, the peer does not take a cut-off message for an orderly end.
[[gnu::noinline]] void TcpMessages::end_sends(error_code error) {
  PendingTransfers& writes = socket().writes;
  if (sending_ != nullptr || send_error()) {
    can_send_marks_ = false;
    control_ = {};
  }
  if (sending_ != nullptr) writes.complete_taken(*std::exchange(sending_, nullptr), error);
  writes.complete_waiting(error);
  writes.fail_later_ones(error);
}

bool TcpMessages::receive_some() {
  PendingTransfers& reads = socket().reads;
  if (receives_ended_) reads.complete_waiting(receives_ended_);
  if (receiving_ != nullptr) return receive_some_of(*receiving_);
  if (!reads.has_waiting() && !reads_unasked()) return false;
  if (!reader_.has_message()) return read_ahead();
  return front_ == Front::skipped || receives_ended_ ? drop_some() : serve(reads.front());
}

bool TcpMessages::read_ahead() {
  try {
    if (!reader_.has_message()) {
      parse();
      if (reader_.has_message()) return true;
    }
    const asio::mutable_buffer room = reader_.room();
    const std::size_t size = receive({&room, 1}, SegmentCursor({&room, 1}));
    if (receive_error()) note_end_of_input();
    if (size == 0) return false;
    reader_.commit(size);
    parse();
    return true;
  } catch (const messages::Violation& violation) {
    abort(Failure(
        reader_.hello() ? error::protocol_violation : error::not_a_message_socket,
        "the peer " + to_string(socket().info.remote) + " was cut off, since " + violation.what()));
    end_receives(receive_error());
    return false;
  }
}

void TcpMessages::parse() {
  reader_.parse();
  if (reader_.has_ended() && !receives_ended_) end_receives(asio::error::eof);
  if (reader_.taken_by_peer()) fail_sends(asio::error::broken_pipe);
}

bool TcpMessages::serve(Transfer& operation) {
  PendingTransfers& reads = socket().reads;
  const std::size_t size = reader_.rest_of_message();
  // A small message is collected first, so that its receive can be cancelled until it is whole.
  if (size <= messages::TcpReader::capacity && reader_.buffered().size() != size) {
    return read_ahead();
  }
  front_ = Front::shown;
  if (operation.kind == OperationKind::next_size) {
    operation.result = size;
    reads.complete_front();
  } else if (const error_code obstacle = obstacle_to(operation, size)) {
    reads.complete_front(obstacle);
  } else {
    front_ = Front::unseen;
    receiving_ = &reads.take();
    receive_some_of(operation);
  }
  return true;
}

error_code TcpMessages::obstacle_to(Transfer& receive, std::size_t size) noexcept {
  if (receive.kind != OperationKind::receive_message) {
    if (size > receive.size) return asio::error::message_size;
    return AdoptedMemory::overlaps(receive.segments) ? error::adopted_memory : error_code();
  }
  auto& allocating = static_cast<MessageReceive&>(receive);
  if (size > options_.max_allocation) return asio::error::message_size;
  return messages::allocate_message(allocating, size, &blocks_) ? error_code()
                                                                : asio::error::no_memory;
}

bool TcpMessages::receive_some_of(Transfer& operation) {
  const asio::const_buffer buffered = reader_.buffered();
  std::size_t size = buffered.size();
  if (size != 0 || reader_.rest_of_message() == 0) {
    operation.cursor.copy_in(buffered);
  } else {
    size = receive(operation.segments, operation.cursor, reader_.rest_of_message());
    if (receive_error()) note_end_of_input();
    if (size == 0) return false;
    operation.cursor.advance(size);
  }
  reader_.take(size);
  operation.bytes_posted += size;
  if (reader_.has_message()) return true;

  operation.result = operation.bytes_posted;
  ++statistics_.messages_received;
  statistics_.bytes_received += operation.bytes_posted;
  socket().reads.complete_taken(*std::exchange(receiving_, nullptr));
  return true;
}

[[gnu::noinline]] bool TcpMessages::drop_some() {
  std::size_t size = reader_.buffered().size();
  if (size == 0 && reader_.rest_of_message() != 0) {
    size = discard(reader_.rest_of_message());
    if (receive_error()) note_end_of_input();
    if (size == 0) return false;
  }
  reader_.take(size);
  if (!reader_.has_message()) front_ = Front::unseen;
  return true;
}

bool TcpMessages::skip() noexcept {
  if (front_ != Front::shown) return false;
  front_ = Front::skipped;
  ++skipped_;
  return true;
}

[[gnu::noinline]] void TcpMessages::note_end_of_input() {
  if (reader_.has_ended()) return;
  const bool is_eof = receive_error() == asio::error::eof;
  lacks_end_mark_ = is_eof && (!receives_ended_ || lacks_end_mark_);
  const error_code error = is_eof ? asio::error::connection_reset : receive_error();
  end_receives(error);
  if (!reader_.hello()) fail_sends(error);
}

[[gnu::noinline]] void TcpMessages::end_receives(error_code error) {
  PendingTransfers& reads = socket().reads;
  if (!receives_ended_) receives_ended_ = error;
  if (Transfer* const operation = std::exchange(receiving_, nullptr)) {
    if (operation->kind == OperationKind::receive_message) {
      static_cast<MessageReceive*>(operation)->result = {};
    }
    reads.complete_taken(*operation, error);
  }
  reads.complete_waiting(error);
  front_ = Front::unseen;
}

[[gnu::noinline]] void TcpMessages::watch_the_peer() {
  if (std::exchange(peer_check_is_due_, false)) check_the_peer();
  if (has_ended()) return;
  Clock::time_point due = never;
  if (awaits_hello()) {
    due = hello_expiry_;
  } else if (receiving_ != nullptr) {
    due = StallDetector::next_look(options_.send_timeout);
  }
  if (due < peer_check_.time()) socket().owner.engine().deadlines().set(peer_check_, due);
}

void TcpMessages::check_the_peer() {
  const auto give_up = [&](const std::string& what) {
    abort(Failure(asio::error::timed_out, "the peer " + to_string(socket().info.remote) + what));
  };
  if (awaits_hello()) {
    return give_up(" sent no MessageSocket's hello within " + to_string(options_.connect_timeout) +
                   " (connect_timeout); it may be another kind of program, or not be accepting");
  }
  std::optional<std::uint64_t> progress;
  if (receiving_ != nullptr) progress = statistics_.bytes_received + receiving_->bytes_posted;
  if (stall_detector_.look(progress)) {
    give_up(" sent no more of a large message for " + to_string(options_.send_timeout) +
            " (send_timeout); its context may not be running");
  }
}

void TcpMessages::shut_down(asio::socket_base::shutdown_type what) {
  if (what != asio::socket_base::shutdown_send) {
    end_receives(asio::error::eof);
    if (stop_ == Stop::not_due) stop_ = Stop::due;
  }
  if (what == asio::socket_base::shutdown_receive) return;
  socket().writes.fail_later_ones(asio::error::broken_pipe);
  if (sends_ == Sends::go_on) sends_ = Sends::are_finishing;
}

void TcpMessages::close() {
  TcpCarrier::close();
  closing_ = true;
  end_receives(asio::error::operation_aborted);
  shut_down(asio::socket_base::shutdown_both);
}

void TcpMessages::abort_pending() {
  TcpCarrier::abort_pending();
  end_sends(asio::error::operation_aborted);
  if (!last_use_.is_inherited()) return;
  const Failure inherited = verbs::aborted("the socket is the parent process's");
  leave_to_kernel(inherited);
  abort(inherited);
}

void TcpMessages::abort(const Failure& failure) {
  TcpCarrier::abort(failure);
  peer_check_.clear();
  end_sends(failure.code());
  if (receiving_ != nullptr) end_receives(failure.code());
}

std::size_t TcpMessages::undelivered_bytes() const noexcept {
  if (has_ended()) return TcpCarrier::undelivered_bytes();
  const std::size_t unsent =
      sending_ != nullptr ? sizeof(messages::SizeField) + sending_->size - sending_->bytes_posted
                          : 0;
  return TcpCarrier::undelivered_bytes() + unsent + socket().writes.waiting_bytes();
}

std::string TcpMessages::diagnostic() const {
  std::string text = TcpCarrier::diagnostic();
  if (!text.empty() || !lacks_end_mark_) return text;
  return "the peer " + to_string(socket().info.remote) +
         " ended the TCP connection without a MessageSocket's end mark; its process may have ended";
}

Statistics TcpMessages::statistics() const noexcept {
  Statistics now = statistics_;
  now.bytes_copied = now.bytes_sent + now.bytes_received;
  now.send_stalls = send_stalls();
  now.waiting_operations = socket().writes.waiting_count();
  now.posted_operations = socket().writes.taken_count();
  return now;
}

}  // namespace asio_rdma::detail
