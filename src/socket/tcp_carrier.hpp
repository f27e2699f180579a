#pragma once

#include <optional>

#include "socket/carrier.hpp"
#include "socket/tcp_socket.hpp"

namespace asio_rdma::detail {

/// What every protocol on TCP shares: the system calls, the waits, `send_timeout`, and an orderly
/// end that loses nothing. A protocol's `advance` calls `receive` and `send`, and then `wait_for`.
class TcpCarrier : public Carrier {
 public:
  void poll() override;
  void apply(const SocketOptions& options) override { tcp_.set_options(options); }
  TcpSocket release_tcp_socket() override;
  /// A protocol extends it.
  void close() override { has_received_ = false; }
  void abort_pending() override { is_close_awaited_ = false; }
  /// Resets the connection.
  void abort(const Failure& failure) override;
  void leave_to_kernel(const Failure& failure) override;

  [[nodiscard]] bool has_ended() const noexcept override { return !tcp_; }
  [[nodiscard]] error_code outcome_of_close() const noexcept override;
  [[nodiscard]] std::size_t undelivered_bytes() const noexcept override;
  [[nodiscard]] std::uint64_t progress() const noexcept override;
  [[nodiscard]] std::string diagnostic() const override;
  [[nodiscard]] const TcpSocket* tcp_socket() const noexcept override {
    return tcp_ ? &tcp_ : nullptr;
  }

 protected:
  /// One call moves no more, since it holds the lock.
  static constexpr std::size_t longest_call = std::size_t{64} << 10;

  TcpCarrier(SocketView& socket, TcpSocket tcp, Clock::duration send_timeout);

  // Each makes at most one system call, and must be given at least one byte. A result of 0 means
  // "not now", unless that direction's error is set. Neither moves the cursor.
  std::size_t receive(Segments into, SegmentCursor start, std::size_t most = longest_call,
                      int flags = 0);
  /// `prefix` goes first, and counts toward the result.
  std::size_t send(Segments bytes, SegmentCursor start, asio::const_buffer prefix = {});
  /// For bytes of the protocol's own: nobody misses them if no message follows.
  std::size_t send_overhead(asio::const_buffer bytes);
  /// Drops some of what has arrived, and tells how much.
  std::size_t discard(std::size_t most = SIZE_MAX);

  /// Ends every `advance`: the owner is visited when one of these directions can go on.
  void wait_for(bool receiving, bool sending);

  void shut_down_sending();
  /// Ends every `advance` of a closed socket that has nothing left to send, in place of `wait_for`.
  /// The protocol must be dropping what arrives.
  void linger();
  /// Whether `close()` must leave the connection alone, since another process may be using it.
  [[nodiscard]] bool only_closes_descriptor() const noexcept {
    return !is_close_awaited_ && tcp_.fork_mark().is_shared();
  }
  /// Unlike a send, this asks the kernel for more than one byte of room.
  [[nodiscard]] bool has_room_to_send() noexcept {
    return !watch_ || (watch_->is_writable() = tcp_.is_writable());
  }
  [[nodiscard]] std::uint64_t send_stalls() const noexcept { return send_stalls_; }
  [[nodiscard]] bool is_send_blocked() noexcept { return watch_ && !watch_->is_writable(); }

  /// `eof` after the peer's FIN. It is set only once all that arrived has been received.
  [[nodiscard]] const error_code& receive_error() const noexcept { return receive_error_; }
  [[nodiscard]] const error_code& send_error() const noexcept { return send_error_; }
  [[nodiscard]] SocketView& socket() const noexcept { return socket_; }

 private:
  std::size_t note_received(std::ptrdiff_t result, std::size_t asked);
  void note_failure(error_code error);
  void watch_for_silence();
  void check_for_silence();
  void end(const Failure* failure);

  SocketView& socket_;
  TcpSocket tcp_;
  /// Empty once it has ended.
  std::optional<Watch> watch_;
  error_code receive_error_;
  error_code send_error_;
  std::optional<Failure> failure_;

  /// The next receive does not follow a wait: it only guesses that more has arrived.
  bool is_guessing_ = true;
  unsigned wrong_guesses_ = 0;

  Clock::duration send_timeout_;
  Deadline silence_check_;
  Clock::time_point silent_since_ = never;

  /// How many of the last bytes that were sent are not the program's. A FIN counts as one.
  std::size_t trailing_overhead_ = 0;
  std::uint64_t bytes_sent_ = 0;
  std::uint64_t send_stalls_ = 0;
  /// `async_close` waits, or the socket is still open.
  bool is_close_awaited_ = true;
  /// Bytes have been received since the last look of `linger`.
  bool has_received_ = false;
  /// When a socket that nobody waits for is left to the kernel. Unset until it lingers.
  std::optional<Clock::time_point> quiet_at_;
  Clock::duration linger_step_{};
  Deadline linger_check_;
  std::size_t undelivered_at_end_ = 0;
};

}  // namespace asio_rdma::detail
