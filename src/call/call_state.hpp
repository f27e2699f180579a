#pragma once

#include "call/leftover_watch.hpp"
#include "call/protocol.hpp"
#include "engine/mutex.hpp"
#include "socket/stall_detector.hpp"

#include ASIO_RDMA_ASIO(steady_timer.hpp)

namespace asio_rdma::detail::calls {

/// What stands behind a `CallSocket` and its `Call`s: it runs the protocol on a `MessageSocket` and
/// a timer. Its mutex comes before the engine's, and no handler runs under it.
class CallState : public std::enable_shared_from_this<CallState> {
 public:
  CallState(MessageSocket socket, const CallOptions& options);

  [[nodiscard]] const IoExecutor& io() const noexcept { return io_; }
  [[nodiscard]] MessageSocket& socket() noexcept { return socket_; }

  // These take the lock.
  void greet();
  void start_call(CallOperation& call, Clock::duration timeout);
  void start_next_call(CallOperation& operation);
  void start_receive(const Received& request, CallOperationWith<std::size_t>& receive);
  void start_reply(Received& request, CallOperation& reply);
  void start_drain(CallOperation& drain);
  void drop(ReceivedPointer& request) noexcept;
  [[nodiscard]] bool is_abandoned(const Received& request) noexcept;
  [[nodiscard]] bool is_open() noexcept;
  void close() noexcept;

 private:
  template <auto Member>
  class Handler;
  struct Canceller;

  template <class Start>
  Lock begin(CallOperation& operation, Now& now, Start start);
  template <class Action>
  void step(Now& now, Action action) noexcept;
  void advance(Now& now);
  void start_send(Now& now);
  void watch_leftovers(Now& now);
  bool tend_pieces_and_drain();
  void start_receive();
  void start_receive_of_piece();
  void set_timer(Clock::time_point time);
  void post_handlers() noexcept;
  void post() noexcept;
  void call_handlers();
  [[nodiscard]] bool can_rest() const noexcept {
    return leftovers_.is_parked() ? !is_sending_ : !protocol_.is_active();
  }
  void rest() noexcept;

  void on_sent(Now& now, error_code error, std::size_t size);
  void on_frame(Now& now, error_code error, std::size_t size);
  void on_piece(Now& now, error_code error, std::size_t size);
  void on_piece_to_skip(Now& now, error_code error, std::size_t size);
  bool has_received(error_code error);
  void on_timer(Now& now, error_code error);
  void on_closed(Now& now, error_code error);
  void on_posted(Now& now);

  void cut_off(error_code error, const std::string& what);
  /// Only within a `catch` block.
  void end_after_exception() noexcept;
  void end(error_code error) noexcept;
  void destroy_handlers() noexcept;

  Mutex mutex_;
  IoExecutor io_;
  MessageSocket socket_;
  const Clock::duration timeout_;
  const Clock::duration hello_timeout_;
  const Clock::duration send_timeout_;
  Protocol protocol_;
  /// For the frame that is being received.
  std::unique_ptr<std::byte[]> room_;  // NOLINT(modernize-avoid-c-arrays): a vector zeroes.
  OperationQueue<CallOperation> drains_;

  asio::cancellation_signal send_recall_;
  asio::cancellation_signal receive_recall_;
  /// Exists only while it waits, so that this object may outlive the context.
  std::optional<asio::steady_timer> timer_;
  /// Not moved back when an operation completes: waking once for nothing is cheaper.
  Clock::time_point wake_at_ = never;
  StallDetector stall_;
  Clock::time_point next_stall_look_ = never;
  LeftoverWatch leftovers_;

  bool is_sending_ = false;
  bool is_receiving_ = false;
  error_code last_receive_error_;
  bool has_posted_ = false;
  /// A drain's `async_close` is pending.
  bool is_closing_ = false;
  /// What later operations get, once the socket has ended.
  error_code ending_;
};

}  // namespace asio_rdma::detail::calls
