#pragma once

#include <algorithm>
#include <optional>

#include "stream/inbound.hpp"
#include "stream/outbound.hpp"
#include "stream/wire.hpp"

namespace asio_rdma::detail::rsocket {

/// What a `Protocol` works on. The peer can write to `ring` and `table`, which begin as zeros.
struct Memory {
  Ring ring;
  std::span<std::byte, Outbound::table_size> table;
  std::span<std::byte> send_buffer;
};

/// A receive's completion, in the terms of either transport.
struct Received {
  /// Of a write with immediate data: that data, and how many bytes it wrote.
  std::optional<std::uint32_t> immediate{};
  std::optional<std::size_t> written_size{};
  /// Of a send.
  std::span<const std::byte> message{};
};

/// One thing to send: a write, perhaps of nothing, and then a notice.
struct Step {
  /// Stream bytes, or else an announcement, or neither.
  std::span<const std::byte> bytes{};
  std::optional<std::array<std::byte, Piece::wire_size>> announcement{};
  std::uint64_t address = 0;
  std::uint32_t key = 0;
  Notice notice{};
};

/// One end of an rsocket stream, from after the hellos to the goodbye. No I/O.
class Protocol {
 public:
  static constexpr std::size_t max_steps_in_flight = 16;
  /// Receives to post beyond the window, for the peer's notices that need no credit.
  static constexpr std::size_t spare_receives = 15;

  enum class Role : bool { client, server };

  /// `notices_are_sends` picks the variant for iWARP, in which the client also sends first.
  Protocol(const Memory& memory, const Hello& own, const Hello& peer, Role role,
           bool notices_are_sends) noexcept;

  /// Throws a `Violation`. The receive must be posted again before the next step is taken.
  void on_received(const Received& received);

  /// If not, `take_step` gives nothing. It is much cheaper to ask.
  [[nodiscard]] bool may_have_step() const noexcept {
    return outbound_.unsent() != 0 || told_ != wished_ || inbound_.has_grant() || moves_pieces_;
  }
  /// What to send next, if anything. Steps complete in order.
  std::optional<Step> take_step() noexcept;
  void on_step_complete() noexcept;
  /// In place of `commit` and a step, if nothing else is to be sent: where the caller is to write
  /// `size` bytes of its own, at once and with their data notice.
  std::optional<Piece> take_direct_write(std::size_t size) noexcept {
    if (!may_send_ || !accepts_bytes() || steps_in_flight() != 0 || outbound_.unsent() != 0) {
      return std::nullopt;
    }
    return outbound_.take_space(size);
  }

  /// The accepted bytes are to leave at once, and not wait to be merged with later ones.
  void push() noexcept { is_pushing_ = outbound_.unsent() != 0; }
  [[nodiscard]] bool is_pushing() const noexcept { return is_pushing_; }

  /// For the buffers' sizes. Bytes move through the calls below.
  [[nodiscard]] Inbound& inbound() noexcept { return inbound_; }
  [[nodiscard]] const Inbound& inbound() const noexcept { return inbound_; }
  [[nodiscard]] Outbound& outbound() noexcept { return outbound_; }
  [[nodiscard]] const Outbound& outbound() const noexcept { return outbound_; }
  void leave_large_ring() noexcept {
    inbound_.leave_large_ring();
    moves_pieces_ = inbound_.has_reclaim() || outbound_.owes_pieces();
  }

  [[nodiscard]] bool has_bytes() const noexcept { return inbound_.unread() != 0; }
  [[nodiscard]] std::span<const std::byte> readable() const noexcept { return inbound_.readable(); }
  /// The receiving side may have been shut down since `readable`.
  void consume(std::size_t size) noexcept {
    if (!dropping_) inbound_.consume(size);
  }
  /// Only while `accepts_bytes()`.
  [[nodiscard]] std::span<std::byte> writable() const noexcept {
    return may_send_ ? outbound_.writable() : std::span<std::byte>();
  }
  void commit(std::size_t size) noexcept { outbound_.commit(size); }

  /// Drops what has arrived and what will.
  void shut_down_receiving() noexcept;
  /// Each tells the peer, after the accepted bytes.
  void shut_down_sending() noexcept { wished_ = std::max(wished_, Ending::shutdown); }
  void disconnect() noexcept;

  [[nodiscard]] bool accepts_bytes() const noexcept {
    return wished_ == Ending::none && !peer_has_left();
  }
  /// Whether all that will ever be readable is so now.
  [[nodiscard]] bool has_all_bytes() const noexcept { return dropping_ || peer_ != Ending::none; }
  [[nodiscard]] bool peer_has_left() const noexcept { return peer_ == Ending::disconnect; }
  /// Whether the peer may go away now without being at fault.
  [[nodiscard]] bool peer_is_done() const noexcept {
    return peer_has_left() || (peer_ == Ending::shutdown && told_shutdown_);
  }
  /// Whether the peer, having shut down, waited only for the goodbye that it has now been sent.
  [[nodiscard]] bool peer_may_answer_by_leaving() const noexcept {
    return peer_ == Ending::shutdown && told_ == Ending::disconnect;
  }
  /// Accepted bytes whose write has not completed.
  [[nodiscard]] std::size_t undelivered() const noexcept {
    return outbound_.unsent() + outbound_.in_flight();
  }
  /// Whether there is something to send that may need a notice from the peer first.
  [[nodiscard]] bool has_backlog() const noexcept {
    return (outbound_.unsent() != 0 && !peer_has_left()) || told_ != wished_;
  }
  [[nodiscard]] std::size_t steps_in_flight() const noexcept { return taken_ - completed_; }
  /// After `disconnect`: nothing is left to send, or to wait for.
  [[nodiscard]] bool has_said_goodbye() const noexcept {
    return told_ == Ending::disconnect && steps_in_flight() == 0;
  }

 private:
  enum class Ending { none, shutdown, disconnect };

  [[nodiscard]] Notice notice_in(const Received& received) const;
  void on_data(std::uint32_t size, const Received& received);
  void on_control(std::uint32_t value);
  std::optional<Step> choose_step() noexcept;
  Step send_grant() noexcept;
  [[nodiscard]] bool should_write() const noexcept;

  Inbound inbound_;
  Outbound outbound_;
  Piece peer_table_;
  std::endian peer_order_;
  bool notices_are_sends_;
  /// On iWARP the client must be the first to send.
  bool may_send_;
  bool peer_is_ours_;
  /// A reclaim, or the answer to one, may be due.
  bool moves_pieces_ = false;
  bool is_pushing_ = false;
  bool dropping_ = false;
  bool told_shutdown_ = false;
  Ending wished_ = Ending::none;
  Ending told_ = Ending::none;
  Ending peer_ = Ending::none;

  /// For each step in flight, whether it carries bytes of the stream.
  std::array<bool, max_steps_in_flight> has_bytes_{};
  std::size_t taken_ = 0;
  std::size_t completed_ = 0;
};

}  // namespace asio_rdma::detail::rsocket
