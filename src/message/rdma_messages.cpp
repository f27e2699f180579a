#include "message/rdma_messages.hpp"

#include "device/addresses.hpp"
#include "memory/adopted_memory.hpp"
#include "memory/ordering.hpp"
#include "message/region_pin.hpp"

namespace asio_rdma::detail {
namespace {

// It takes one round trip, unless the path is dead. A pause of this process costs only one wait.
constexpr std::chrono::milliseconds wait_in_close{25};
constexpr int most_waits_in_close = 10;

constexpr std::uint64_t frames_per_lap = 8;
constexpr std::uint64_t bytes_per_lap = 4096;

}  // namespace

RdmaMessages::RdmaMessages(SocketView& socket, Established established,
                           const MessageOptions& options)
    : RdmaCarrier(socket, established, {IBV_ACCESS_LOCAL_WRITE | bulk_ordering(), frames_per_lap},
                  {IBV_ACCESS_LOCAL_WRITE, bytes_per_lap}),
      receives_(connection_.receives()),
      small_receives_(memory().first_receives()),
      frames_(connection_, memory().ring(), memory().local_key()),
      protocol_(
          *this, socket.writes, socket.reads, memory().own_hello(),
          message_hello_in(socket.info.peer_private_data),
          {.grant_threshold = memory().grant_threshold(),
           .max_allocation = options.max_allocation,
           .sends_first_frame = connection_.behaviour().client_sends_first && role_ == Role::client,
           .awaits_first_frame =
               connection_.behaviour().client_sends_first && role_ == Role::server}),
      send_timeout_(options.send_timeout),
      stall_deadline_([this] { check_for_stall(); }) {
  protocol_.limit_copies(frames_.largest_copy());
  set_receive_buffer_size(SIZE_MAX);
  set_send_buffer_size(SIZE_MAX);
  connection_.start();
}

void RdmaMessages::set_receive_buffer_size(std::size_t most) noexcept {
  receive_buffer_.set_bounds(small_receives_.count * small_receives_.size,
                             std::min(most, memory().large_receives_size()));
}

void RdmaMessages::set_send_buffer_size(std::size_t most) noexcept {
  send_buffer_.set_bounds(memory().ring().size(), std::min(most, memory().large_ring_size()));
}

void RdmaMessages::on_receive(const ibv_wc& completion) {
  const Arrival arrival = receives_->note_arrival(completion);
  if (failure_) return socket_.owner.request_visit();
  const std::uint32_t index = arrival.buffer_index;
  const std::span frame(buffers_with(index).at(index), arrival.is_write ? 0 : arrival.size);
  bytes_arrived_ += frame.size();
  try {
    PendingTransfers& reads = socket_.reads;
    if (reads.has_waiting() && !AdoptedMemory::exists() &&
        protocol_.receive_directly(reads.front(), index, frame)) {
      receives_->release(index);
      reads.complete_front();
      if (!protocol_.has_work() && !receive_buffer_.is_changing()) return;
    } else {
      protocol_.on_frame(index, frame);
    }
  } catch (const messages::Violation& violation) {
    cut_off(violation);
  }
  socket_.owner.request_visit();
}

// The usual small send is one inline work request, and leaves the rest of the protocol as it was.
[[gnu::flatten]] bool RdmaMessages::write_directly(Transfer& send) {
  std::array<std::byte, FrameBuffers::largest_cell> frame;
  if (send.segments.size() != 1 || !frames_.is_inline(sizeof(messages::Header) + send.size) ||
      sends_.free_slots() == 0 || sends_.has_stopped() || failure_ || AdoptedMemory::exists() ||
      !protocol_.send_directly(send, frame.data())) {
    return false;
  }
  std::memcpy(&frame[sizeof(messages::Header)], send.segments.front().data(), send.size);
  ibv_send_wr work;
  work.opcode = IBV_WR_SEND;
  sends_.post_inline(work, frame.data(), sizeof(messages::Header) + send.size,
                     memory().local_key());
  note_posts();
  return true;
}

// Every call and every completion leads here, so each only has to note what happened.
[[gnu::flatten, gnu::noinline]] void RdmaMessages::advance() {
  if (is_cutting_off_) {
    connection_.on_visit(true);
    return socket_.owner.engine().blocked_threads().wake(&socket_.owner);
  }
  if (look_for_end()) return protocol_.advance();
  const FrameBuffers::Chain chain(frames_);
  if (send_buffer_.is_changing()) tend_send_ring();
  protocol_.advance();
  if (protocol_.wants_spill() || receive_buffer_.is_changing()) tend_receives();
  post_frames();
  receive_buffer_.note_strain(protocol_.strain());
  send_buffer_.note_strain(frames_.bytes_through_rings());
  if (protocol_.is_midway() && !stall_deadline_.is_set()) watch_for_stall();
  if (closing_ && protocol_.has_said_goodbye()) disconnect();
}

[[gnu::noinline]] void RdmaMessages::tend_receives() {
  if (protocol_.wants_spill() && has_reader_paused(protocol_.statistics().messages_received)) {
    if (!protocol_.spill()) {
      failure_ = verbs::out_of_memory();
      return socket_.owner.request_visit();
    }
    protocol_.advance();
  }
  if (!receive_buffer_.is_changing() || protocol_.is_switching()) return;
  if (receive_buffer_.state() == OptionalBuffer::State::offered) {
    const ReceiveBuffers& large = large_receives_ =
        memory().large_receives_in(receive_buffer_.region());
    const auto frame_size = static_cast<std::uint32_t>(large.size - sizeof(messages::Header));
    if (protocol_.switch_receives({large.first_index, large.count, frame_size})) {
      receive_buffer_.accept();
    }
  } else if (protocol_.has_small_receives()) {
    receive_buffer_.release();
  } else {
    protocol_.switch_receives(messages::small_receives);
  }
}

[[gnu::noinline]] void RdmaMessages::tend_send_ring() {
  const bool is_small = frames_.uses(memory().ring());
  if (frames_.has_left_previous_ring()) {
    if (send_buffer_.state() == OptionalBuffer::State::offered) {
      const Region& region = send_buffer_.region();
      frames_.use_ring({region.data(), region.memory().size()}, region.local_key());
      send_buffer_.accept();
    } else if (is_small) {
      send_buffer_.release();
    } else {
      frames_.use_ring(memory().ring(), memory().local_key());
      socket_.owner.request_visit();
    }
    protocol_.limit_copies(frames_.largest_copy());
  } else {
    connection_.signal_unsignalled();
  }
}

void RdmaMessages::post_frames() {
  const Engine& engine = socket_.owner.engine();
  if (!protocol_.owes_credit()) {
    has_put_off_credit_ = false;
  } else if ((engine.is_in_handlers() || engine.has_handlers_due()) &&
             !std::exchange(has_put_off_credit_, true)) {
    socket_.owner.request_visit();
  } else {
    protocol_.tell_credits();
  }

  if (sends_.holds_any()) sends_.post_held(closing_);
  note_posts([this] { return protocol_.has_backlog(); });
}

std::optional<std::uint32_t> RdmaMessages::find_key(asio::const_buffer bytes,
                                                    messages::Use use) noexcept {
  const RegisteredRange* const range =
      regions_.find(*connection_.domain(), bytes.data(), bytes.size(), access_for(use));
  if (range == nullptr) return std::nullopt;
  return use == messages::Use::target ? range->remote_key : range->local_key;
}

bool RdmaMessages::has_adopted(std::span<const asio::mutable_buffer> segments) noexcept {
  return AdoptedMemory::overlaps(segments);
}

std::shared_ptr<const messages::Pin> RdmaMessages::pin(asio::mutable_buffer bytes,
                                                       messages::Use use) noexcept {
  ++registrations_;
  return make_pin(socket_.owner, connection_.domain(), bytes, use, pinned_for_messages_);
}

[[gnu::noinline]] void RdmaMessages::watch_for_stall() {
  const Clock::time_point due = StallDetector::next_look(send_timeout_);
  if (due != never) socket_.owner.engine().deadlines().set(stall_deadline_, due);
}

void RdmaMessages::check_for_stall() {
  connection_.poll();
  const auto [sending, receiving] = protocol_.progress();
  const bool send_has_stalled = send_stall_.look(sending);
  if ((receive_stall_.look(receiving) || send_has_stalled) && !failure_) {
    failure_ = verbs::explained([this] {
      return Failure(asio::error::timed_out,
                     "a large message to or from " + to_string(socket_.info.remote) +
                         " made no progress for " + to_string(send_timeout_) +
                         " (send_timeout); the peer's context may not be running");
    });
  }
  socket_.owner.request_visit();
}

void RdmaMessages::shut_down(asio::socket_base::shutdown_type what) {
  if (what != asio::socket_base::shutdown_send) protocol_.shut_down_receiving(asio::error::eof);
  if (what != asio::socket_base::shutdown_receive) protocol_.shut_down_sending();
}

void RdmaMessages::close() {
  closing_ = true;
  // Nothing may have been pending to hear of the peer's last messages, or of its goodbye.
  connection_.poll();
  protocol_.shut_down_receiving(asio::error::operation_aborted);
  protocol_.shut_down_sending();
}

void RdmaMessages::abort_pending() {
  if (!protocol_.has_lent_buffers()) return protocol_.abandon_sends(asio::error::operation_aborted);
  // Only the end of the queue pair keeps the adapters from those buffers. It would drop completed
  // sends that are still on their way.
  if (protocol_.statistics().messages_sent != 0 && sends_.confirmed() != sends_.enlisted()) {
    is_cutting_off_ = true;
    connection_.disconnect();
    for (int count = 0; count < most_waits_in_close && !ended_; ++count) {
      socket_.owner.engine().blocked_threads().wait_until(
          [this] { return static_cast<bool>(ended_); }, &socket_.owner,
          Clock::now() + wait_in_close);
    }
    is_cutting_off_ = false;
  }
  failure_ = verbs::aborted("closed in the middle of a message");
  ended_ = failure_->code();
  advance();
}

RdmaCarrier::Goodbye RdmaMessages::peers_goodbye() const noexcept {
  if (!protocol_.peer_is_done()) return Goodbye::none;
  return protocol_.peer_receives_no_more() ? Goodbye::complete : Goodbye::may_leave;
}

void RdmaMessages::let_go() noexcept {
  protocol_.end(ended_);
  stall_deadline_.clear();
}

error_code RdmaMessages::outcome_of_close() const noexcept {
  if (const std::optional<bool> has_everything = protocol_.peer_has_everything()) {
    return *has_everything ? error_code() : asio::error::broken_pipe;
  }
  return has_disconnected() ? error_code() : connection_.unless_unproven(ended_);
}

std::size_t RdmaMessages::undelivered_bytes() const noexcept {
  return protocol_.offered_bytes() + socket_.writes.waiting_bytes();
}

Statistics RdmaMessages::statistics() const noexcept {
  Statistics now = protocol_.statistics();
  now.probes_sent = sends_.probes_sent();
  now.registrations = registrations_;
  now.waiting_operations = socket_.writes.waiting_count();
  now.posted_operations = socket_.writes.taken_count();
  now.pinned_bytes = pinned_bytes() + pinned_for_messages_;
  return now;
}

}  // namespace asio_rdma::detail
