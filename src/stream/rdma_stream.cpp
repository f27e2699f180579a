#include "stream/rdma_stream.hpp"

#include <boost/endian/conversion.hpp>
#include <cstring>

namespace asio_rdma::detail {
namespace {

// A longer copy runs without the lock, so that the context's other threads go on.
constexpr std::size_t longest_locked_copy = 4096;
// The spare receives leave room for this many to wait for one call.
constexpr std::size_t receives_per_post = rsocket::Protocol::spare_receives / 2;
constexpr std::size_t largest_stream_buffer = std::size_t{512} << 20;
constexpr std::uint64_t pieces_per_lap = 2;

}  // namespace

RdmaStream::RdmaStream(SocketView& socket, Established established, const StreamOptions& options)
    : RdmaCarrier(socket, established,
                  {StreamMemory::ring_access(*established.domain), pieces_per_lap},
                  {StreamMemory::send_access(), 1}),
      protocol_(
          memory().for_protocol(), memory().own_hello(),
          hello_in(socket.info.peer_private_data, connection_.behaviour()),
          role_ == Role::client ? rsocket::Protocol::Role::client : rsocket::Protocol::Role::server,
          !connection_.behaviour().has_send_with_immediate),
      send_key_(memory().local_key()) {
  sends_.make_chain();
  set_receive_buffer_size(options.receive_buffer_size);
  set_send_buffer_size(options.send_buffer_size);
  connection_.start();
}

void RdmaStream::set_receive_buffer_size(std::size_t most) noexcept {
  receive_capacity_ = std::min(most, largest_stream_buffer);
  protocol_.inbound().set_capacity(receive_capacity_);
  receive_buffer_.set_bounds(verbs::page_size(), receive_capacity_);
}

void RdmaStream::set_send_buffer_size(std::size_t most) noexcept {
  send_buffer_.set_bounds(verbs::page_size(), std::min(most, largest_stream_buffer));
}

[[gnu::flatten]] void RdmaStream::on_receive(const ibv_wc& completion) {
  ReceivePool& receives = *connection_.receives();
  const Arrival arrival = receives.note_arrival(completion);
  receives.release(arrival.buffer_index);
  if (failure_) return socket_.owner.request_visit();

  const asio::const_buffer bytes = receives.bytes_of(arrival);
  rsocket::Received received{
      .message = {static_cast<const std::byte*>(bytes.data()), bytes.size()}};
  if (arrival.has_immediate) received.immediate = arrival.immediate;
  if (arrival.is_write) received.written_size = arrival.size;
  try {
    protocol_.on_received(received);
  } catch (const rsocket::Violation& violation) {
    cut_off(violation);
  }
  receive_buffer_.note_strain(protocol_.inbound().pieces_filled());

  // The usual small read needs no round of the protocol. An answer would post the receives.
  PendingTransfers& reads = socket_.reads;
  const bool is_served = reads.has_waiting() && reads.front().flags == 0 && !is_copying_ &&
                         !failure_ && protocol_.has_bytes() && read_directly(reads.front());
  if (!is_served || protocol_.has_bytes() || protocol_.has_all_bytes() ||
      protocol_.may_have_step() || socket_.writes.has_waiting() ||
      receives.released() > receives_per_post || !connection_.behaviour().has_rnr_retry ||
      receive_buffer_.is_changing()) {
    socket_.owner.request_visit();
  }
}

void RdmaStream::on_new_read() {
  if (protocol_.has_bytes() || protocol_.has_all_bytes() || ended_) advance();
}

// Every call and every completion leads here, so each only has to note what happened.
[[gnu::flatten, gnu::noinline]] void RdmaStream::advance() {
  if (is_copying_) {
    has_missed_advance_ = true;
    return;
  }
  while (protocol_.steps_in_flight() != 0 &&
         step_ends_[(steps_posted_ - protocol_.steps_in_flight()) % max_steps] <=
             sends_.retired()) {
    protocol_.on_step_complete();
  }
  look_for_end();
  if (socket_.reads.has_waiting()) serve_reads();
  if (protocol_.inbound().wants_spill() || receive_buffer_.is_changing() ||
      send_buffer_.is_changing()) {
    tend_buffers();
  }
  if (socket_.writes.has_waiting()) serve_writes();
  if (!ended_) send_steps();
}

[[gnu::noinline]] void RdmaStream::tend_buffers() {
  using State = OptionalBuffer::State;
  if (ended_) return;
  rsocket::Inbound& inbound = protocol_.inbound();
  if (receive_buffer_.state() == State::offered) {
    const std::size_t most = std::max(receive_capacity_, verbs::page_size());
    inbound.use_large_ring(StreamMemory::ring_in(receive_buffer_.region(), 0, most));
    receive_buffer_.accept();
  }
  if (receive_buffer_.state() == State::recalled) protocol_.leave_large_ring();
  if (inbound.wants_spill() && has_reader_paused(statistics_.bytes_received)) inbound.spill();
  if (receive_buffer_.state() == State::recalled && !inbound.uses_large_ring()) {
    receive_buffer_.release();
  }

  if (!send_buffer_.is_changing() || protocol_.undelivered() != 0) return;
  if (send_buffer_.state() == State::offered) {
    const Region& region = send_buffer_.region();
    protocol_.outbound().use_buffer({region.data(), region.memory().size()});
    send_key_ = region.local_key();
    return send_buffer_.accept();
  }
  protocol_.outbound().use_buffer(memory().for_protocol().send_buffer);
  send_key_ = memory().local_key();
  send_buffer_.release();
}

void RdmaStream::serve_reads() {
  PendingTransfers& reads = socket_.reads;
  while (reads.has_waiting()) {
    if (!protocol_.has_bytes()) {
      if (protocol_.has_all_bytes()) return reads.complete_waiting(asio::error::eof);
      if (ended_) reads.complete_waiting(ended_);
      return;
    }
    if ((reads.front().flags & MSG_PEEK) != 0) {
      peek(reads.front());
      continue;
    }
    if (read_directly(reads.front())) continue;
    Transfer& operation = reads.take();
    // Bytes that arrive during a long copy are for the next read.
    for (const std::size_t most = std::min(operation.size, protocol_.inbound().unread());
         operation.result != most;) {
      const std::span<const std::byte> bytes = protocol_.readable();
      const std::size_t size = std::min(bytes.size(), most - operation.result);
      if (size == 0) break;
      copy(size, [&] { operation.cursor.copy_in({bytes.data(), size}); });
      operation.result += size;
      protocol_.consume(size);
    }
    statistics_.bytes_received += operation.result;
    has_heard_from_peer_ = true;
    reads.complete_taken(operation);
  }
}

// The usual small read is one copy under the lock.
bool RdmaStream::read_directly(Transfer& operation) noexcept {
  const std::span<const std::byte> bytes = protocol_.readable();
  const std::size_t size = std::min(operation.size, protocol_.inbound().unread());
  if (size > longest_locked_copy || size > bytes.size() || operation.segments.size() != 1) {
    return false;
  }
  if (size != 0) std::memcpy(operation.segments.front().data(), bytes.data(), size);
  protocol_.consume(size);
  statistics_.bytes_received += operation.result = size;
  has_heard_from_peer_ = true;
  socket_.reads.complete_front();
  return true;
}

[[gnu::noinline]] void RdmaStream::peek(Transfer& operation) noexcept {
  for (const asio::mutable_buffer& segment : operation.segments) {
    operation.result += protocol_.inbound().peek(
        operation.result, {static_cast<std::byte*>(segment.data()), segment.size()});
  }
  socket_.reads.complete_front();
}

void RdmaStream::serve_writes() {
  PendingTransfers& writes = socket_.writes;
  while (writes.has_waiting()) {
    if (!protocol_.accepts_bytes()) return writes.complete_waiting(asio::error::broken_pipe);
    if (ended_) return writes.complete_waiting(ended_);
    // A send buffer that is to be replaced must drain first.
    if (sends_.has_stopped() || send_buffer_.is_changing() || protocol_.writable().empty()) {
      if (!protocol_.outbound().peer_has_room() && !std::exchange(is_stalled_, true)) {
        ++statistics_.send_stalls;
      }
      return;
    }
    is_stalled_ = false;
    Transfer& operation = writes.take();
    while (operation.result != operation.size) {
      const std::span<std::byte> room = protocol_.writable();
      const std::size_t size = std::min(room.size(), operation.size - operation.result);
      if (size == 0) break;
      copy(size, [&] { operation.cursor.copy_out(room.data(), size); });
      operation.result += size;
      protocol_.commit(size);
    }
    statistics_.bytes_sent += operation.result;
    if (operation.result == operation.size) ++whole_writes_;
    if (protocol_.outbound().is_buffer_full()) send_buffer_.note_strain(++full_send_buffers_);
    if (operation.is_blocking()) protocol_.push();
    writes.complete_taken(operation);
  }
}

template <class Copy>
void RdmaStream::copy(std::size_t size, Copy copy) {
  if (size <= longest_locked_copy) return copy();
  is_copying_ = true;
  socket_.owner.engine().without_lock(copy);
  is_copying_ = false;
  if (std::exchange(has_missed_advance_, false)) socket_.owner.request_visit();
}

void RdmaStream::send_steps() {
  connection_.receives()->post_released(connection_.behaviour().has_rnr_retry ? receives_per_post
                                                                              : 1);
  const bool was_pushing = protocol_.is_pushing();
  while (protocol_.may_have_step() && can_post_step()) {
    const std::optional<rsocket::Step> step = protocol_.take_step();
    if (!step) break;
    // A receive is posted again before the credit that stands for it.
    if (step->notice.kind == rsocket::Notice::credit) connection_.receives()->post_released();
    hold(*step);
  }
  if (sends_.holds_any()) sends_.post_held(false);
  // A blocking write waits for this.
  if (was_pushing) socket_.owner.engine().blocked_threads().wake(&socket_.owner);
  if (protocol_.has_said_goodbye()) disconnect();
  note_posts([this] { return protocol_.has_backlog(); });
}

// A small answer needs no completion: its buffer is free at once. A second write in a row gets one,
// so that those behind it can merge while it is in flight.
bool RdmaStream::can_answer_unsignalled(std::size_t size) const noexcept {
  return has_heard_from_peer_ && size <= connection_.limits().max_inline_size &&
         !sends_.signals_all() && connection_.behaviour().has_send_with_immediate;
}

// Such an answer, in one buffer, needs no copy into the send buffer either.
[[gnu::flatten]] bool RdmaStream::write_directly(Transfer& operation) {
  if (operation.segments.size() != 1 || !can_answer_unsignalled(operation.size) || is_copying_ ||
      !can_post_step()) {
    return false;
  }
  const std::optional<rsocket::Piece> space = protocol_.take_direct_write(operation.size);
  if (!space) return false;
  ibv_send_wr work;
  work.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
  work.imm_data =
      boost::endian::native_to_big(rsocket::Notice{rsocket::Notice::data, space->size}.bits());
  work.wr.rdma = {space->address, space->key};
  sends_.post_inline(work, operation.segments.front().data(), space->size, 0);

  has_heard_from_peer_ = false;
  statistics_.bytes_sent += operation.result = operation.size;
  connection_.receives()->post_released(receives_per_post);
  note_posts();
  return true;
}

ibv_send_wr& RdmaStream::draft(std::span<const std::byte> bytes, std::uint32_t key) noexcept {
  ibv_send_wr& work = *sends_.draft();
  *work.sg_list = {reinterpret_cast<std::uintptr_t>(bytes.data()),
                   static_cast<std::uint32_t>(bytes.size()), key};
  work.num_sge = bytes.empty() ? 0 : 1;
  const bool is_inline = !bytes.empty() && bytes.size() <= connection_.limits().max_inline_size;
  work.send_flags = is_inline ? IBV_SEND_INLINE : 0;
  return work;
}

void RdmaStream::hold(const rsocket::Step& step) {
  StreamMemory::Cell& cell = memory().cell(steps_posted_);
  std::span<const std::byte> bytes = step.bytes;
  if (step.announcement) bytes = cell.announcement = *step.announcement;
  ibv_send_wr& write = draft(bytes, step.bytes.empty() ? memory().local_key() : send_key_);
  write.wr.rdma = {step.address, step.key};

  if (connection_.behaviour().has_send_with_immediate) {
    write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    write.imm_data = boost::endian::native_to_big(step.notice.bits());
    // A write that waits for the send buffer's change needs the completion's visit.
    const bool is_answer = !step.bytes.empty() && protocol_.steps_in_flight() == 1 &&
                           !send_buffer_.is_changing() && can_answer_unsignalled(bytes.size());
    if (!step.bytes.empty()) has_heard_from_peer_ = false;
    sends_.hold(!is_answer);
    // Its bytes are inline, and so are free once it is posted.
    if (is_answer) {
      sends_.post_held(false);
      return protocol_.on_step_complete();
    }
  } else {
    write.opcode = IBV_WR_RDMA_WRITE;
    if (!bytes.empty()) sends_.hold(false);
    cell.notice = step.notice.bits();
    draft(std::as_bytes(std::span(&cell.notice, 1)), memory().local_key()).opcode = IBV_WR_SEND;
    sends_.hold(true);
  }
  step_ends_[steps_posted_++ % max_steps] = sends_.enlisted();
}

void RdmaStream::shut_down(asio::socket_base::shutdown_type what) {
  if (what != asio::socket_base::shutdown_send) protocol_.shut_down_receiving();
  if (what != asio::socket_base::shutdown_receive) protocol_.shut_down_sending();
}

void RdmaStream::close() {
  socket_.reads.complete_waiting(asio::error::operation_aborted);
  socket_.writes.complete_waiting(asio::error::operation_aborted);
  protocol_.disconnect();
  // Nothing may have been pending to hear of the peer's goodbye.
  connection_.poll();
}

RdmaCarrier::Goodbye RdmaStream::peers_goodbye() const noexcept {
  if (protocol_.peer_has_left()) return Goodbye::complete;
  if (protocol_.peer_is_done()) return Goodbye::may_leave;
  return protocol_.peer_may_answer_by_leaving() ? Goodbye::may_answer_by_leaving : Goodbye::none;
}

error_code RdmaStream::outcome_of_close() const noexcept {
  if (protocol_.undelivered() != 0) {
    return protocol_.peer_has_left() ? asio::error::broken_pipe : ended_;
  }
  return ended_in_order() ? error_code() : connection_.unless_unproven(ended_);
}

Statistics RdmaStream::statistics() const noexcept {
  Statistics now = statistics_;
  now.bytes_copied = now.bytes_sent + now.bytes_received;
  now.probes_sent = sends_.probes_sent();
  now.pinned_bytes = pinned_bytes();
  return now;
}

}  // namespace asio_rdma::detail
