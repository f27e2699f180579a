#include "message/rdma_messages.hpp"

#include "device/addresses.hpp"
#include "internals.hpp"
#include "memory/adopted_memory.hpp"
#include "message/region_pin.hpp"

namespace asio_rdma::detail {
namespace {

// It takes one round trip, unless the path is dead.
constexpr std::chrono::milliseconds longest_wait_in_close{250};

}  // namespace

/// Owns the messages that lie in receive buffers. They may outlive the socket and its context.
class RdmaMessages::Lender final : public MessageOwner {
 public:
  Lender(std::shared_ptr<Engine> engine, std::shared_ptr<ReceivePool> receives) noexcept
      : engine_(std::move(engine)), receives_(std::move(receives)) {}

  /// Null once the socket has no more use for its buffers.
  void return_to(messages::Protocol* protocol) noexcept { protocol_ = protocol; }

  void take_back(std::uint32_t buffer) noexcept override {
    const Lock held = engine_->lock();
    if (protocol_ != nullptr) protocol_->take_back(buffer);
  }

 private:
  std::shared_ptr<Engine> engine_;
  std::shared_ptr<ReceivePool> receives_;
  messages::Protocol* protocol_ = nullptr;
};

RdmaMessages::RdmaMessages(SocketView& socket, Established established,
                           const MessageOptions& options)
    : RdmaCarrier(socket, established),
      receives_(connection_.receives()),
      lender_(std::make_shared<Lender>(socket.owner.shared_engine(), receives_)),
      frames_(connection_, memory()),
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
  lender_->return_to(&protocol_);
  connection_.start();
}

[[gnu::flatten]] void RdmaMessages::on_receive(const ibv_wc& completion) {
  const Arrival arrival = receives_->note_arrival(completion);
  socket_.owner.request_visit();
  if (failure_) return;
  const asio::mutable_buffer frame = receives_->bytes_of(arrival);
  try {
    protocol_.on_frame(arrival.buffer_index, {static_cast<std::byte*>(frame.data()), frame.size()});
  } catch (const messages::Violation& violation) {
    cut_off(violation);
  }
}

// Every call and every completion leads here, so each only has to note what happened.
[[gnu::flatten]] void RdmaMessages::advance() {
  if (is_cutting_off_) [[unlikely]] {
    connection_.on_visit(true);
    return socket_.owner.engine().blocked_threads().wake(&socket_.owner);
  }
  if (look_for_end()) [[unlikely]]
    return protocol_.advance();
  protocol_.advance();
  post_frames();
  if (protocol_.is_midway() && !stall_deadline_.is_set()) [[unlikely]]
    watch_for_stall();
  if (closing_ && protocol_.has_said_goodbye()) disconnect();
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
  note_posts(protocol_.has_backlog());
}

// The extra buffers stand in for those that wait here, so the credits may tell of them.
void RdmaMessages::repost(std::uint32_t buffer) noexcept {
  receives_->release(buffer);
  receives_->post_released(MessageMemory::receives_per_post);
}

Message RdmaMessages::lend(std::uint32_t buffer, asio::mutable_buffer bytes) noexcept {
  Message message;
  Internals::owner(message) = lender_;
  Internals::data(message) = bytes;
  Internals::arrival(message).buffer_index = buffer;
  return message;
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
  return make_pin(socket_.owner, connection_.domain(), bytes, use);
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
  // sends that are still on their way, unless the peer's answer to a later offer has proved them.
  if (protocol_.is_receiving_midway() && protocol_.statistics().messages_sent != 0 &&
      sends_.confirmed() != sends_.enlisted()) {
    is_cutting_off_ = true;
    connection_.disconnect();
    socket_.owner.engine().blocked_threads().wait_until(
        [this] { return ended_.failed(); }, &socket_.owner, Clock::now() + longest_wait_in_close);
    is_cutting_off_ = false;
  }
  failure_ = verbs::explained(
      [] { return Failure(asio::error::operation_aborted, "closed in the middle of a message"); });
  ended_ = failure_->code();
  advance();
}

RdmaCarrier::Goodbye RdmaMessages::peers_goodbye() const noexcept {
  if (!protocol_.peer_is_done()) return Goodbye::none;
  return protocol_.peer_receives_no_more() ? Goodbye::complete : Goodbye::may_leave;
}

void RdmaMessages::let_go() noexcept {
  protocol_.end(ended_);
  lender_->return_to(nullptr);
  receives_->deregister();
  memory().deregister();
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
  now.waiting_operations = socket_.writes.waiting_count();
  now.posted_operations = socket_.writes.taken_count();
  now.held_messages = static_cast<std::size_t>(lender_.use_count() - 1);
  return now;
}

}  // namespace asio_rdma::detail
