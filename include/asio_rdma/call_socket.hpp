#pragma once

#include <asio_rdma/call.hpp>
#include <asio_rdma/message_socket.hpp>

namespace asio_rdma {

/// The settings of one end of a `CallSocket`.
struct CallOptions {
  /// How many of the peer's calls this end takes at once. Kept between 1 and 65,535.
  std::size_t max_calls = 128;
  /// The largest head, of a call or a reply, that this end accepts. Kept to at most 1 MiB.
  std::size_t max_head_size = std::size_t{4} << 10;
  /// The deadline of this end's calls, unless `CallParts` gives one. Zero means none.
  std::chrono::steady_clock::duration timeout = std::chrono::seconds(30);
  /// The largest body for which a `Reply` allocates memory.
  std::size_t max_allocation = std::size_t{256} << 20;
};

/// What a call may have besides its head.
struct CallParts {
  asio::const_buffer body{};
  /// Where the reply's body is to go.
  asio::mutable_buffer reply_body{};
  /// Counts from the call's start. Zero means `CallOptions::timeout`, and `duration::max()` none.
  std::chrono::steady_clock::duration timeout{};
};

/// Many requests at once on one `MessageSocket`, each with its own reply and its own deadline.
/// Either end may call. Its peer is a `CallSocket`.
///
/// A head is small. A body has any size; a large one moves in pieces without a copy, and other
/// calls pass between the pieces.
///
/// @par Errors
/// Once the socket has ended, operations give the cause: `eof` if the peer closed,
/// `error::not_a_call_socket`, `error::protocol_violation`, or an error of `MessageSocket`'s.
/// `socket().diagnostic()` has the details.
/// @par Threads
/// As for `tcp::socket`: distinct objects are safe, and one object needs a strand.
class CallSocket {
 public:
  using executor_type = asio::any_io_executor;

  /// A closed socket without a context, to assign to.
  CallSocket() noexcept = default;
  /// No operation of `connected` may be pending, but for its connect.
  explicit CallSocket(MessageSocket connected, const CallOptions& options = {});

  /// Pending operations go with a move. Assigning to a socket, or destroying it, calls `close()`.
  CallSocket(CallSocket&& other) noexcept = default;
  CallSocket& operator=(CallSocket&& other) noexcept;
  ~CallSocket() { close(); }

  /// Sends a request, and waits for its reply. Calls beyond the peer's `max_calls` wait here.
  ///
  /// @par Completion
  /// `void(error_code, Reply)`. All buffers must stay valid until then, and none is touched
  /// afterwards. These end only the call: `timed_out`; `error::call_dropped`; `error::draining`,
  /// which promises that the peer's program never saw it; and `message_size`, for a head above the
  /// peer's `max_head_size`, or a reply's body that fits neither `reply_body` nor `max_allocation`.
  /// @par Cancellation
  /// Total until the call has been sent, and then terminal and partial. Like the deadline, it waits
  /// for a piece that is moving in the buffers. If the peer holds that piece for a second, the
  /// socket is aborted.
  template <detail::TokenFor<Reply> Token = asio::deferred_t>
  auto async_call(asio::const_buffer head, const CallParts& parts, Token&& token = {}) {
    return detail::initiate<detail::CallOperationWith<Reply>, Reply>(
        io_, std::forward<Token>(token),
        [this, head, body = parts.body,
         timeout = parts.timeout](detail::CallOperationWith<Reply>& operation) {
          operation.head = head;
          operation.body = body;
          start_call(operation, timeout);
        },
        parts.reply_body);
  }
  /// The same for a head alone.
  template <detail::TokenFor<Reply> Token = asio::deferred_t>
  requires(!std::convertible_to<Token, CallParts>)  //
      auto async_call(asio::const_buffer head, Token&& token = {}) {
    return async_call(head, CallParts(), std::forward<Token>(token));
  }

  /// Waits for the peer's next call. One that is known to be abandoned is left out.
  ///
  /// @par Completion
  /// `void(error_code, Call)`. `error::draining` from `async_drain` on.
  /// @par Cancellation
  /// Total.
  template <detail::TokenFor<Call> Token = asio::deferred_t>
  auto async_next_call(Token&& token = {}) {
    return detail::initiate<detail::CallOperationWith<Call>, Call>(
        io_, std::forward<Token>(token),
        [this](detail::CallOperationWith<Call>& operation) { start_next_call(operation); });
  }

  /// Takes no more calls, waits for the open ones of both ends, and closes. The peer's calls that
  /// `async_next_call` has not given out by now fail with `error::draining`.
  ///
  /// @par Completion
  /// `void(error_code)`. Success if every reply reached the peer's adapter, or the peer closed.
  /// @par Cancellation
  /// Terminal and partial, with the effect of `close()`.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_drain(Token&& token = {}) {
    return detail::initiate<detail::CallOperation>(
        io_, std::forward<Token>(token),
        [this](detail::CallOperation& operation) { start_drain(operation); });
  }

  /// Pending operations, those of its `Call`s too, complete with `operation_aborted`. Replies that
  /// have completed are delivered.
  void close() noexcept;
  /// False once it has been closed or drained, or has noticed its end.
  [[nodiscard]] bool is_open() const noexcept;

  [[nodiscard]] executor_type get_executor() const noexcept { return io_.executor; }
  /// For the endpoints, the statistics, the domain and the diagnostic. Start no operation on it.
  [[nodiscard]] MessageSocket& socket() noexcept;
  [[nodiscard]] const MessageSocket& socket() const noexcept;

 private:
  void start_call(detail::CallOperationWith<Reply>& operation,
                  std::chrono::steady_clock::duration timeout);
  void start_next_call(detail::CallOperationWith<Call>& operation);
  void start_drain(detail::CallOperation& operation);

  detail::IoExecutor io_;
  std::shared_ptr<detail::calls::CallState> state_;
  /// What `socket()` gives while there is no state.
  MessageSocket no_socket_;
};

}  // namespace asio_rdma
