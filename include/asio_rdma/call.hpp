#pragma once

#include <asio_rdma/detail/call_operation.hpp>
#include <asio_rdma/detail/internals.hpp>

namespace asio_rdma {

/// The answer to `CallSocket::async_call`. It may outlive its socket, on any thread.
class Reply {
 public:
  [[nodiscard]] asio::const_buffer head() const noexcept {
    return received_ ? received_->head : asio::const_buffer();
  }
  /// It lies in `CallParts::reply_body` if it fits there, and otherwise in this object.
  [[nodiscard]] asio::const_buffer body() const noexcept {
    return received_ ? received_->body : asio::mutable_buffer();
  }

 private:
  friend detail::Internals;

  detail::ReceivedPointer received_;
};

/// A call of the peer's, which the program answers once, at any time and in any order.
///
/// It takes one of the socket's `max_calls` places until it is answered. Destroying it unanswered
/// gives the caller `error::call_dropped`. It may outlive its socket.
///
/// @par Threads
/// It is an object of its own, so any thread may use it beside the socket and the other calls.
class Call {
 public:
  /// Holds no call. Its operations give `bad_descriptor`.
  Call() noexcept = default;
  Call(Call&& other) noexcept = default;
  Call& operator=(Call&& other) noexcept {
    Call taken(std::move(other));
    received_.swap(taken.received_);
    return *this;
  }
  ~Call() {
    if (received_ && received_->needs_drop) drop();
  }

  /// Valid for as long as this object, and for a pending reply that has it as its own head.
  [[nodiscard]] asio::const_buffer head() const noexcept {
    return received_ ? received_->head : asio::const_buffer();
  }
  /// What the peer claims. Check it before making room.
  [[nodiscard]] std::size_t body_size() const noexcept {
    return received_ ? received_->body.size() : 0;
  }
  /// The caller waits no longer than this. Its time left counts from when this end read the call.
  /// `time_point::max()` for no limit.
  [[nodiscard]] std::chrono::steady_clock::time_point deadline() const noexcept {
    return received_ ? received_->deadline : std::chrono::steady_clock::time_point();
  }
  /// Whether a reply would come too late: the caller has given up, or the socket has ended.
  [[nodiscard]] bool is_abandoned() const noexcept;

  /// Receives the body into `buffers`, once. A large body is transferred only through this.
  ///
  /// @par Completion
  /// `void(error_code, std::size_t)`. `message_size` if the body does not fit; it then stays.
  /// `timed_out` at the deadline, and `error::call_dropped` if the caller has cancelled.
  /// `operation_aborted` if the call is answered or destroyed meanwhile.
  /// @par Cancellation
  /// Terminal and partial. The body is lost, and the call can still be answered.
  template <detail::MutableBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_receive_body(const Buffers& buffers, Token&& token = {}) {
    return detail::initiate<detail::CallOperationWith<std::size_t>, std::size_t>(
        io(), std::forward<Token>(token),
        [this](detail::CallOperationWith<std::size_t>& operation) { start_receive(operation); },
        buffers);
  }

  /// Answers the call. This object need not outlive the operation.
  ///
  /// @par Completion
  /// `void(error_code)`, once the buffers are free again. A reply that comes too late is dropped,
  /// which is no error. `message_size` for a head above the peer's `max_head_size`; the call then
  /// stays open. `broken_pipe` if the peer has closed.
  /// @par Cancellation
  /// Terminal and partial, with the effect of dropping the call.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_reply(asio::const_buffer head, asio::const_buffer body, Token&& token = {}) {
    return detail::initiate<detail::ReplyOperation>(
        io(), std::forward<Token>(token), [this, head, body](detail::ReplyOperation& operation) {
          operation.head = head;
          operation.body = body;
          start_reply(operation);
        });
  }
  /// The same without a body.
  template <detail::TokenFor<> Token = asio::deferred_t>
  requires(!std::convertible_to<Token, asio::const_buffer>)  //
      auto async_reply(asio::const_buffer head, Token&& token = {}) {
    return async_reply(head, asio::const_buffer(), std::forward<Token>(token));
  }

  /// Whether this holds a call, answered or not.
  explicit operator bool() const noexcept { return received_ != nullptr; }

 private:
  friend detail::Internals;

  [[nodiscard]] const detail::IoExecutor& io() const noexcept;
  void start_receive(detail::CallOperationWith<std::size_t>& operation);
  void start_reply(detail::ReplyOperation& operation);
  void drop() noexcept;

  detail::ReceivedPointer received_;
};

}  // namespace asio_rdma
