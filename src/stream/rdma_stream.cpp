#include "stream/rdma_stream.hpp"

#include <boost/endian/conversion.hpp>

#include "device/addresses.hpp"

namespace asio_rdma::detail {
namespace {

// A longer copy runs without the lock, so that the context's other threads go on.
constexpr std::size_t longest_locked_copy = 4096;
// The spare receives leave room for this many to wait for one call.
constexpr std::size_t receives_per_post = rsocket::Protocol::spare_receives / 2;
constexpr std::uint64_t most_unsignalled_steps = 15;

}  // namespace

RdmaStream::RdmaStream(SocketQueues& socket, Established established)
    : RdmaStream(socket, established, established.role) {}

RdmaStream::RdmaStream(SocketQueues& socket, Established& established, Role role)
    : socket_(socket),
      memory_(static_cast<StreamMemory*>(established.memory.release())),
      connection_(socket.owner, *this, socket.info, std::move(established)),
      protocol_(
          memory_->for_protocol(), memory_->own_hello(),
          hello_in(socket.info.peer_private_data, connection_.behaviour()),
          role == Role::client ? rsocket::Protocol::Role::client : rsocket::Protocol::Role::server,
          !connection_.behaviour().has_send_with_immediate),
      sending_(socket.owner, [this] { connection_.signal_unsignalled(); }) {
  connection_.start();
}

[[gnu::flatten]] void RdmaStream::on_receive(const ibv_wc& completion) {
  ReceivePool& receives = *connection_.receives();
  const Arrival arrival = receives.note_arrival(completion);
  receives.release(arrival.buffer_index);
  note_news();
  if (failure_) return;

  const asio::const_buffer bytes = receives.bytes_of(arrival);
  rsocket::Received received{
      .message = {static_cast<const std::byte*>(bytes.data()), bytes.size()}};
  if (arrival.has_immediate) received.immediate = arrival.immediate;
  if (arrival.is_write) received.written_size = arrival.size;
  try {
    protocol_.on_received(received);
  } catch (const rsocket::Violation& violation) {
    failure_.emplace(error::protocol_violation, "the peer " + to_string(socket_.info.remote) +
                                                    " was cut off, since " + violation.what());
  }
}

void RdmaStream::on_sends_retired() { note_news(); }

void RdmaStream::note_news() noexcept {
  has_news_ = true;
  socket_.owner.request_visit();
}

void RdmaStream::on_new_read() {
  if (!protocol_.has_bytes() && !protocol_.has_all_bytes() && !ended_) return;
  has_news_ = true;
  act_on_news();
}

[[gnu::flatten]] void RdmaStream::on_new_write() {
  if (write_directly(socket_.writes.front())) return;
  has_news_ = true;
  act_on_news();
}

void RdmaStream::advance() {
  if (has_news_ || connection_.has_catching_up_to_do()) act_on_news();
}

// Every call and every completion leads here, so each only has to note what happened.
[[gnu::flatten, gnu::noinline]] void RdmaStream::act_on_news() {
  if (copying_) [[unlikely]]
    return;
  has_news_ = false;
  const std::uint64_t retired = connection_.sends().retired();
  while (protocol_.steps_in_flight() != 0 &&
         step_ends_[(steps_posted_ - protocol_.steps_in_flight()) % max_steps] <= retired) {
    protocol_.on_step_complete();
  }
  connection_.catch_up(true);
  if (failure_ || ended_) [[unlikely]]
    handle_end();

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
    if (!connection_.can_post() || protocol_.writable().empty()) return;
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
  copying_ = true;
  {
    const Unlocked unlocked(socket_.owner.engine().mutex());
    copy();
  }
  copying_ = false;
  // Another thread's visit may have come to nothing meanwhile.
  if (has_news_ || connection_.has_catching_up_to_do()) socket_.owner.request_visit();
}

void RdmaStream::send_steps() {
  connection_.receives()->post_released(connection_.behaviour().has_rnr_retry ? receives_per_post
                                                                              : 1);
  while (protocol_.may_have_step() && can_post_step()) {
    const std::optional<rsocket::Step> step = protocol_.take_step();
    if (!step) break;
    // A receive is posted again before the credit that stands for it.
    if (step->notice.kind == rsocket::Notice::credit) connection_.receives()->post_released();
    post(*step);
  }
  if (protocol_.has_said_goodbye() && !std::exchange(disconnecting_, true))
    connection_.disconnect();

  const SendQueue& sends = connection_.sends();
  sending_.set(protocol_.has_backlog() || sends.retired() != sends.enlisted());
  // run() must not return before the last write has left, and only a completion tells that.
  if (sends.unsignalled() != 0) sending_.call_when_idle();
}

// A step is at most two work requests.
bool RdmaStream::can_post_step() const noexcept {
  return connection_.can_post() && connection_.sends().free_slots() >= 2;
}

// A small answer needs no completion: its buffer is free at once. A second write in a row gets one,
// so that those behind it can merge while it is in flight.
bool RdmaStream::can_answer_unsignalled(std::size_t size) const noexcept {
  const SendQueue& sends = connection_.sends();
  return has_heard_from_peer_ && size <= connection_.limits().max_inline_size &&
         sends.unsignalled() < most_unsignalled_steps && !sends.signals_all() &&
         connection_.behaviour().has_send_with_immediate;
}

// Such an answer, in one buffer, needs no copy into the send buffer either.
bool RdmaStream::write_directly(Transfer& operation) {
  if (operation.segments.size() != 1 || !can_answer_unsignalled(operation.size) || has_news_ ||
      copying_ || !can_post_step()) {
    return false;
  }
  const std::optional<rsocket::Piece> space = protocol_.take_direct_write(operation.size);
  if (!space) return false;
  ibv_sge entry{reinterpret_cast<std::uintptr_t>(operation.segments.front().data()), space->size,
                0};
  ibv_send_wr work;
  work.next = nullptr;
  work.sg_list = &entry;
  work.num_sge = 1;
  work.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
  work.send_flags = IBV_SEND_INLINE;
  work.imm_data =
      boost::endian::native_to_big(rsocket::Notice{rsocket::Notice::data, space->size}.bits());
  work.wr.rdma = {space->address, space->key};
  SendQueue& sends = connection_.sends();
  sends.enlist(work, false);
  connection_.post_with([&] { sends.post(work); });

  has_heard_from_peer_ = false;
  sending_.set(true);
  statistics_.bytes_sent += operation.result = operation.size;
  socket_.writes.complete_front();
  sending_.call_when_idle();
  return true;
}

void RdmaStream::post(const rsocket::Step& step) {
  SendQueue& sends = connection_.sends();
  std::span<const std::byte> bytes = step.bytes;
  if (step.announcement) bytes = memory_->cell(steps_posted_).announcement = *step.announcement;
  ibv_sge entry{reinterpret_cast<std::uintptr_t>(bytes.data()),
                static_cast<std::uint32_t>(bytes.size()), memory_->local_key()};
  const bool is_inline = !bytes.empty() && bytes.size() <= connection_.limits().max_inline_size;
  ibv_send_wr work;
  work.next = nullptr;
  work.sg_list = &entry;
  work.num_sge = bytes.empty() ? 0 : 1;
  work.send_flags = is_inline ? IBV_SEND_INLINE : 0;
  work.wr.rdma = {step.address, step.key};

  if (!connection_.behaviour().has_send_with_immediate) [[unlikely]] {
    post_with_notice_as_send(step, work);
  } else {
    work.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    work.imm_data = boost::endian::native_to_big(step.notice.bits());
    const bool is_answer = !step.bytes.empty() && protocol_.steps_in_flight() == 1 &&
                           can_answer_unsignalled(bytes.size());
    if (!step.bytes.empty()) has_heard_from_peer_ = false;
    sends.enlist(work, !is_answer);
    connection_.post_with([&] { sends.post(work); });
    if (is_answer) return protocol_.on_step_complete();
  }
  step_ends_[steps_posted_++ % max_steps] = sends.enlisted();
}

[[gnu::noinline]] void RdmaStream::post_with_notice_as_send(const rsocket::Step& step,
                                                            ibv_send_wr& write) {
  SendQueue& sends = connection_.sends();
  const std::uint32_t& notice = memory_->cell(steps_posted_).notice = step.notice.bits();
  ibv_sge entry{reinterpret_cast<std::uintptr_t>(&notice), sizeof notice, memory_->local_key()};
  ibv_send_wr send{};
  send.sg_list = &entry;
  send.num_sge = 1;
  send.opcode = IBV_WR_SEND;
  send.send_flags = sizeof notice <= connection_.limits().max_inline_size ? IBV_SEND_INLINE : 0;

  const bool has_write = write.num_sge != 0;
  write.opcode = IBV_WR_RDMA_WRITE;
  write.next = &send;
  if (has_write) sends.enlist(write, false);
  sends.enlist(send, true);
  connection_.post_with([&] { sends.post(has_write ? write : send); });
}

void RdmaStream::shut_down(asio::socket_base::shutdown_type what) {
  has_news_ = true;
  if (what != asio::socket_base::shutdown_send) protocol_.shut_down_receiving();
  if (what != asio::socket_base::shutdown_receive) protocol_.shut_down_sending();
}

void RdmaStream::close() {
  socket_.reads.complete_waiting(asio::error::operation_aborted);
  socket_.writes.complete_waiting(asio::error::operation_aborted);
  protocol_.disconnect();
  has_news_ = true;
  // Nothing may have been pending to hear of the peer's goodbye.
  connection_.poll();
}

void RdmaStream::abort(const Failure& failure) {
  if (!failure_ && !ended_) failure_ = failure;
  has_news_ = true;
  handle_end();
}

void RdmaStream::on_end(const Ending& ending) {
  if (ended_) return;
  // rsocket's leaving can overtake the completion of the goodbye that it answers.
  disconnected_in_order_ =
      (disconnecting_ && !error_for(ending, OperationKind::disconnect, Begun::before_the_end)) ||
      (ending.cause == Ending::Cause::peer_left && protocol_.peer_may_answer_by_leaving());
  // Only the peer's goodbye makes an end of file.
  ended_ = ending.cause == Ending::Cause::failed ? ending.failure : asio::error::connection_reset;
  if (failure_) ended_ = failure_->code();
  note_news();
}

[[gnu::noinline]] void RdmaStream::handle_end() {
  if (std::exchange(released_, true)) return;
  connection_.close();
  memory_->deregister();
  sending_.set(false);
}

error_code RdmaStream::outcome_of_close() const noexcept {
  if (protocol_.undelivered() != 0) {
    return protocol_.peer_has_left() ? asio::error::broken_pipe : ended_;
  }
  return ended_in_order() ? error_code() : connection_.unless_unproven(ended_);
}

// Our goodbye need not reach a peer that has said its own. But after a mere shutdown the peer still
// reads, so it must at least have been heard leaving: on iWARP, silence may hide lost bytes.
bool RdmaStream::ended_in_order() const noexcept {
  return disconnected_in_order_ || protocol_.peer_has_left() ||
         (protocol_.peer_is_done() && ended_ == asio::error::connection_reset);
}

std::string RdmaStream::diagnostic() const {
  if (failure_) return failure_->code() == asio::error::operation_aborted ? "" : failure_->what();
  return connection_.failure() && !ended_in_order() ? connection_.failure()->what() : "";
}

Statistics RdmaStream::statistics() const noexcept {
  Statistics now = statistics_;
  now.bytes_copied = now.bytes_sent + now.bytes_received;
  now.probes_sent = connection_.sends().probes_sent();
  return now;
}

}  // namespace asio_rdma::detail
