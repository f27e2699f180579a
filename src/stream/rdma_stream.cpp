#include "stream/rdma_stream.hpp"

#include <boost/endian/conversion.hpp>

namespace asio_rdma::detail {
namespace {

// A longer copy runs without the lock, so that the context's other threads go on.
constexpr std::size_t longest_locked_copy = 4096;
// The spare receives leave room for this many to wait for one call.
constexpr std::size_t receives_per_post = rsocket::Protocol::spare_receives / 2;

}  // namespace

RdmaStream::RdmaStream(SocketView& socket, Established established)
    : RdmaCarrier(socket, established),
      protocol_(
          memory().for_protocol(), memory().own_hello(),
          hello_in(socket.info.peer_private_data, connection_.behaviour()),
          role_ == Role::client ? rsocket::Protocol::Role::client : rsocket::Protocol::Role::server,
          !connection_.behaviour().has_send_with_immediate) {
  connection_.start();
}

[[gnu::flatten]] void RdmaStream::on_receive(const ibv_wc& completion) {
  ReceivePool& receives = *connection_.receives();
  const Arrival arrival = receives.note_arrival(completion);
  receives.release(arrival.buffer_index);
  socket_.owner.request_visit();
  if (failure_) return;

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
}

void RdmaStream::on_new_read() {
  if (protocol_.has_bytes() || protocol_.has_all_bytes() || ended_) advance();
}

[[gnu::flatten]] void RdmaStream::on_new_write() {
  if (!write_directly(socket_.writes.front())) advance();
}

// Every call and every completion leads here, so each only has to note what happened.
[[gnu::flatten, gnu::noinline]] void RdmaStream::advance() {
  if (is_copying_) [[unlikely]] {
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
  if (socket_.writes.has_waiting()) serve_writes();
  if (!ended_) send_steps();
}

void RdmaStream::serve_reads() {
  PendingTransfers& reads = socket_.reads;
  while (reads.has_waiting()) {
    if (!protocol_.has_bytes()) {
      if (protocol_.has_all_bytes()) return reads.complete_waiting(asio::error::eof);
      if (ended_) reads.complete_waiting(ended_);
      return;
    }
    Transfer& operation = reads.take();
    // At most twice, at the ring's end. Bytes that arrive during a long copy are for the next read.
    for (int part = 0; part < 2 && operation.result != operation.size; ++part) {
      const std::span<const std::byte> bytes = protocol_.readable();
      const std::size_t size = std::min(bytes.size(), operation.size - operation.result);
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

void RdmaStream::serve_writes() {
  PendingTransfers& writes = socket_.writes;
  while (writes.has_waiting()) {
    if (!protocol_.accepts_bytes()) return writes.complete_waiting(asio::error::broken_pipe);
    if (ended_) return writes.complete_waiting(ended_);
    if (sends_.has_stopped() || protocol_.writable().empty()) return;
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
  while (protocol_.may_have_step() && can_post_step()) {
    const std::optional<rsocket::Step> step = protocol_.take_step();
    if (!step) break;
    // A receive is posted again before the credit that stands for it.
    if (step->notice.kind == rsocket::Notice::credit) connection_.receives()->post_released();
    hold(*step);
  }
  if (sends_.holds_any()) sends_.post_held(false);
  if (protocol_.has_said_goodbye()) disconnect();
  note_posts(protocol_.has_backlog());
}

// A small answer needs no completion: its buffer is free at once. A second write in a row gets one,
// so that those behind it can merge while it is in flight.
bool RdmaStream::can_answer_unsignalled(std::size_t size) const noexcept {
  return has_heard_from_peer_ && size <= connection_.limits().max_inline_size &&
         !sends_.signals_all() && connection_.behaviour().has_send_with_immediate;
}

// Such an answer, in one buffer, needs no copy into the send buffer either.
bool RdmaStream::write_directly(Transfer& operation) {
  if (operation.segments.size() != 1 || !can_answer_unsignalled(operation.size) || is_copying_ ||
      !can_post_step()) {
    return false;
  }
  const std::optional<rsocket::Piece> space = protocol_.take_direct_write(operation.size);
  if (!space) return false;
  ibv_sge entry{reinterpret_cast<std::uintptr_t>(operation.segments.front().data()), space->size,
                0};
  ibv_send_wr work;
  work.sg_list = &entry;
  work.num_sge = 1;
  work.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
  work.send_flags = IBV_SEND_INLINE;
  work.imm_data =
      boost::endian::native_to_big(rsocket::Notice{rsocket::Notice::data, space->size}.bits());
  work.wr.rdma = {space->address, space->key};
  sends_.post_alone(work, false);

  has_heard_from_peer_ = false;
  statistics_.bytes_sent += operation.result = operation.size;
  socket_.writes.complete_front();
  note_posts(true);
  return true;
}

ibv_send_wr& RdmaStream::draft(std::span<const std::byte> bytes) noexcept {
  ibv_send_wr& work = *sends_.draft();
  *work.sg_list = {reinterpret_cast<std::uintptr_t>(bytes.data()),
                   static_cast<std::uint32_t>(bytes.size()), memory().local_key()};
  work.num_sge = bytes.empty() ? 0 : 1;
  const bool is_inline = !bytes.empty() && bytes.size() <= connection_.limits().max_inline_size;
  work.send_flags = is_inline ? IBV_SEND_INLINE : 0;
  return work;
}

void RdmaStream::hold(const rsocket::Step& step) {
  StreamMemory::Cell& cell = memory().cell(steps_posted_);
  std::span<const std::byte> bytes = step.bytes;
  if (step.announcement) bytes = cell.announcement = *step.announcement;
  ibv_send_wr& write = draft(bytes);
  write.wr.rdma = {step.address, step.key};

  if (connection_.behaviour().has_send_with_immediate) [[likely]] {
    write.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    write.imm_data = boost::endian::native_to_big(step.notice.bits());
    const bool is_answer = !step.bytes.empty() && protocol_.steps_in_flight() == 1 &&
                           can_answer_unsignalled(bytes.size());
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
    draft(std::as_bytes(std::span(&cell.notice, 1))).opcode = IBV_WR_SEND;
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
  return now;
}

}  // namespace asio_rdma::detail
