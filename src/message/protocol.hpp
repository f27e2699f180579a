#pragma once

#include "message/inbound.hpp"
#include "message/outbound.hpp"

namespace asio_rdma::detail::messages {

/// What one end decides for itself, beyond its hello.
struct Policy {
  std::size_t grant_threshold = 0;
  std::size_t max_allocation = 0;
  /// On a transport whose client must send first: the client does, and the server waits for it.
  bool sends_first_frame = false;
  bool awaits_first_frame = false;
};

/// One end of a message socket, from after the hellos to the goodbye. No I/O but through its link.
///
/// Whoever changes one of the two queues, or calls anything here that is not const, calls `advance`
/// afterwards.
class Protocol {
 public:
  /// The link has the `small_receives` posted.
  Protocol(Link& link, WaitingTransfers& sends, WaitingTransfers& receives, const Hello& own,
           const Hello& peer, const Policy& policy);
  Protocol(const Protocol&) = delete;
  Protocol& operator=(const Protocol&) = delete;

  /// Throws a `Violation`, after which only `end` may be called.
  void on_frame(std::uint32_t buffer, std::span<std::byte> frame);

  void advance() noexcept {
    inbound_.advance();
    framer_.post_receives();
    outbound_.advance();
    if (told_ != wished_) tell_ending();
    if (framer_.owes_fillers() && is_talking()) framer_.send_fillers();
  }

  // The short ways for a message in one frame, which need no `advance`. Neither touches the queues
  // or the link's work requests: the caller completes the operation, which was first in line.

  /// `frame` gets the header. The caller adds the bytes, and posts it at once.
  bool send_directly(Transfer& send, std::byte* frame) noexcept {
    framer_.post_receives();
    return outbound_.send_directly(send, frame);
  }
  /// In place of `on_frame`, unless it gives false. The caller releases the buffer. Throws a
  /// `Violation`.
  bool receive_directly(Transfer& receive, std::uint32_t buffer, std::span<std::byte> frame) {
    Header header;
    if (frame.size() < sizeof header || framer_.is_switching()) return false;
    std::memcpy(&header, frame.data(), sizeof header);
    const std::uint32_t size = header.length;
    if (header.kind != Kind::first || frame.size() != sizeof header + size) return false;
    std::byte* const room = inbound_.room_for(receive, size);
    if (room == nullptr) return false;
    inbound_.on_direct_message(receive, header);
    std::memcpy(room, frame.data() + sizeof header, size);
    receive.result = size;
    framer_.count_release(buffer);
    return true;
  }
  /// After that: whether an `advance` is due all the same. An answer would post a batch of
  /// receives.
  [[nodiscard]] bool has_work() const noexcept {
    return framer_.has_receives_due(Framer::receives_per_post + 1) || framer_.owes_credit() ||
           !outbound_.is_idle() || told_ != wished_ || framer_.owes_fillers() || must_greet_;
  }

  /// If not, a new receive needs no `advance`.
  [[nodiscard]] bool can_serve_receive() const noexcept { return inbound_.can_serve_receive(); }
  [[nodiscard]] bool owes_credit() const noexcept {
    return (must_greet_ || framer_.owes_credit()) && is_talking() && framer_.has_credit();
  }
  /// Sends CREDIT if that is due. Best called after the handlers, whose frames may make it
  /// needless.
  void tell_credits() noexcept {
    if (!owes_credit() || !framer_.send({Kind::credit})) return;
    must_greet_ = false;
    ++strain_;
  }

  // The sizes of the buffers.

  /// Frames that larger receives would have spared.
  [[nodiscard]] std::uint64_t strain() const noexcept { return strain_; }
  /// Rises with each message that has arrived whole.
  [[nodiscard]] std::uint64_t arrivals() const noexcept {
    return inbound_.mailbox().arrived() + statistics_.messages_received;
  }
  void limit_copies(std::size_t size) noexcept { framer_.limit_copies(size); }
  /// False if it must wait. The earlier receives' buffers are in use while `is_switching()`.
  bool switch_receives(const ReceiveSet& next) noexcept {
    return is_talking() && framer_.switch_receives(next);
  }
  [[nodiscard]] bool is_switching() const noexcept { return framer_.is_switching(); }
  [[nodiscard]] bool has_small_receives() const noexcept {
    return framer_.receives().first_buffer == small_receives.first_buffer;
  }
  /// Whether unread frames hold receive buffers that are needed. Best heeded after the handlers.
  [[nodiscard]] bool wants_spill() const noexcept {
    return inbound_.mailbox().wants_spill() || (is_switching() && framer_.are_old_receives_gone());
  }
  /// False if memory has run out.
  bool spill() noexcept;

  /// False if no handler has been told of a message that is still to be taken.
  bool skip() noexcept { return inbound_.skip(); }
  /// For the operations that have been taken from the queues.
  void cancel(Cancellation which) noexcept;

  /// Tells the peer, after the sends that are pending.
  void shut_down_sending() noexcept;
  /// Tells the peer at once. Receives that have not begun complete with `error`.
  void shut_down_receiving(error_code error) noexcept;
  /// Fails the sends of which bytes have yet to go, and tells the peer.
  void abandon_sends(error_code error) noexcept;
  /// The queue pair is gone. Whole messages can still be received.
  void end(error_code error) noexcept;

  [[nodiscard]] bool peer_sends_no_more() const noexcept { return (peer_ & sends_no_more) != 0; }
  [[nodiscard]] bool peer_receives_no_more() const noexcept {
    return (peer_ & receives_no_more) != 0;
  }
  /// Whether the peer may go away now without being at fault.
  [[nodiscard]] bool peer_is_done() const noexcept {
    return peer_sends_no_more() && (peer_receives_no_more() || (told_ & sends_no_more) != 0);
  }
  /// With both directions shut down: the peer has been told, or has left.
  [[nodiscard]] bool has_said_goodbye() const noexcept {
    return wished_ == both_ends && told_ == both_ends;
  }
  /// Whether the peer had taken every message when it stopped receiving. Nothing before it has.
  [[nodiscard]] std::optional<bool> peer_has_everything() const noexcept {
    return peer_receives_no_more() ? std::optional(peer_has_everything_) : std::nullopt;
  }

  /// Whether a frame waits to be sent that no pending operation stands for, and that needs nothing
  /// more of the peer's program.
  [[nodiscard]] bool has_backlog() const noexcept {
    return !has_ended_ &&
           (told_ != wished_ || owes_credit() ||
            ((inbound_.has_backlog() || outbound_.has_withdrawals()) && framer_.has_credit()));
  }

  /// For each direction: nothing unless a message is on its way, and then a count that grows while
  /// it makes progress.
  struct Progress {
    std::optional<std::uint64_t> sending;
    std::optional<std::uint64_t> receiving;
  };
  [[nodiscard]] Progress progress() const noexcept;
  [[nodiscard]] bool is_midway() const noexcept {
    return inbound_.is_midway() || outbound_.is_midway();
  }
  /// Whether either adapter may use an operation's buffers without another call from here.
  [[nodiscard]] bool has_lent_buffers() const noexcept {
    return is_midway() || outbound_.has_posted();
  }

  [[nodiscard]] std::uint64_t offered_bytes() const noexcept { return outbound_.offered_bytes(); }
  [[nodiscard]] Statistics statistics() const noexcept;

 private:
  static constexpr std::uint8_t both_ends = sends_no_more | receives_no_more;

  [[nodiscard]] bool is_talking() const noexcept {
    return told_ != both_ends && peer_ != both_ends && !has_ended_;
  }
  void on_other_frame(const Header& header, std::span<const std::byte> payload);
  void on_end(const Header& header);
  void expect_message() const;
  void tell_ending() noexcept;

  Statistics statistics_;
  Framer framer_;
  Inbound inbound_;
  Outbound outbound_;
  std::uint64_t strain_ = 0;
  bool must_greet_;
  bool has_ended_ = false;

  // Flags of END.
  std::uint8_t wished_ = 0;
  std::uint8_t told_ = 0;
  std::uint8_t peer_ = 0;
  /// The peer waits for our END to release the keys that it gave out.
  bool owes_end_ = false;
  bool peer_has_everything_ = false;
  std::uint32_t taken_at_shutdown_ = 0;
};

}  // namespace asio_rdma::detail::messages
