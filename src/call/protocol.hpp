#pragma once

#include <asio_rdma/call_socket.hpp>

#include "call/callee.hpp"
#include "call/caller.hpp"

namespace asio_rdma::detail::calls {

/// One end of a `CallSocket`, without I/O. It has one send and one receive under way at most, so
/// it chooses each message as late as it can, and none waits behind a queue of pieces.
class Protocol {
 public:
  /// `max_message_size` is the socket's.
  Protocol(const CallOptions& options, std::size_t max_message_size, std::uint64_t nonce);

  /// An operation is added here, and then started by the caller or the callee.
  [[nodiscard]] PendingOperations& pending() noexcept { return common_.pending; }
  [[nodiscard]] Caller& caller() noexcept { return caller_; }
  [[nodiscard]] Callee& callee() noexcept { return callee_; }
  [[nodiscard]] const Limits& limits() const noexcept { return common_.own; }

  /// For any operation but a drain. Without `effects_allowed`, only if the peer cannot tell.
  void cancel(CallOperation& operation, bool effects_allowed, Now& now);
  /// False if the peer has held a piece of an operation that is over for too long.
  bool expire(Now& now);
  void drain() noexcept;
  /// The socket no longer touches any buffer.
  void end(error_code error, error_code for_later_ones) noexcept;

  [[nodiscard]] bool has_send_due() const noexcept {
    return !is_sending_ &&
           (!common_.due.empty() || repeats_frame_ ||
            (!is_plain() && (step_ != Step::choose || drain_count_ ||
                             common_.receiver.has_fetch_due() || common_.sender.has_piece_due())));
  }
  /// Whether only small calls and replies are under way, and so nothing need be recalled or
  /// drained.
  [[nodiscard]] bool is_plain() const noexcept {
    return has_hello() && step_ != Step::hello && !is_draining_ && common_.receiver.is_idle() &&
           !common_.sender.has_piece_due();
  }
  asio::const_buffer begin_send(Now& now);
  void on_sent() noexcept;
  /// The send was cancelled in time. False for a piece that is still wanted, which must not be.
  bool on_send_recalled() noexcept;
  /// Nothing is sent from then on.
  void on_send_failed() noexcept { common_.sender.abandon_piece(); }
  [[nodiscard]] bool is_sending_piece() const noexcept { return step_ == Step::piece; }
  [[nodiscard]] bool wants_send_recalled() const noexcept { return common_.sender.wants_recall(); }

  /// Unless it `expects_frame`: where the next message goes. Empty if that is to be skipped.
  Segments begin_piece();
  // These two throw a `Violation`, after which only `end` may be called.
  void on_frame(asio::const_buffer frame, Now& now);
  void on_piece(std::size_t size);
  void on_receive_recalled() noexcept { common_.receiver.abandon_piece(); }
  [[nodiscard]] bool wants_receive_recalled() const noexcept {
    return common_.receiver.wants_recall();
  }

  [[nodiscard]] bool has_hello() const noexcept { return common_.peer.max_calls != 0; }
  [[nodiscard]] bool expects_frame() const noexcept { return !is_piece_next_; }
  /// Whether an operation is pending, or a `Call` is unanswered.
  [[nodiscard]] bool serves_program() const noexcept {
    return !common_.pending.empty() || callee_.has_unanswered();
  }
  /// If not, nothing needs a receive. On TCP, only a receive makes room for a piece that is
  /// skipped.
  [[nodiscard]] bool is_active() const noexcept {
    return serves_program() || is_sending_ || common_.receiver.expects_piece() || has_just_skipped_;
  }
  /// After `drain`: no call is open, and all has been sent.
  [[nodiscard]] bool is_drained() const noexcept {
    return is_draining_ && caller_.is_idle() && !callee_.has_unanswered() &&
           !callee_.has_transfers() && !is_sending_ && !has_send_due() && !wants_receive_recalled();
  }
  /// Whether something that this end's deadlines do not bound waits for the peer.
  [[nodiscard]] bool waits_for_peer() const noexcept {
    return callee_.has_transfers() || (is_sending_ && (is_draining_ || !serves_program())) ||
           (!has_hello() && caller_.has_waiting()) || wants_send_recalled() ||
           wants_receive_recalled();
  }
  /// Grows while the peer takes part.
  [[nodiscard]] std::uint64_t progress() const noexcept { return progress_; }

 private:
  /// What the send that is under way or comes next is.
  enum class Step { hello, choose, announcement, piece };

  void give_up(CallOperation& operation, error_code error, Now& now);
  void write_next_frame(Now& now);
  void on_other_frame(const Header& header);

  Common common_;
  Caller caller_;
  Callee callee_{common_};
  std::uint64_t nonce_;

  Frame frame_;
  Step step_ = Step::hello;
  /// Stays set after a send has failed.
  bool is_sending_ = false;
  bool repeats_frame_ = false;
  /// The frames that were due when the last piece ended go before the next.
  std::size_t frames_before_piece_ = 0;
  bool is_draining_ = false;
  /// For a DRAIN that is due.
  std::optional<std::uint64_t> drain_count_;

  bool is_piece_next_ = false;
  /// A skipped piece may have been recalled too, and then an empty message follows in its place.
  bool has_just_skipped_ = false;
  std::uint64_t progress_ = 0;
};

}  // namespace asio_rdma::detail::calls
