#pragma once

#include <asio_rdma/basic_socket.hpp>
#include <asio_rdma/detail/message_receive.hpp>
#include <asio_rdma/message.hpp>
#include <asio_rdma/message_options.hpp>
#include <asio_rdma/protection_domain.hpp>

namespace asio_rdma {

/// Whole messages of any size, in order and with flow control. Its peer is a `MessageSocket`.
///
/// Its buffers may be any memory. Large messages move without a copy, and the peer can reach only
/// the bytes of a receive that is being filled. Any number of operations may be pending.
///
/// With `MessageOptions::fallback` it can use TCP instead.
class MessageSocket : public BasicSocket {
 public:
  /// A closed socket without a context, to assign to or to accept into. It cannot connect.
  MessageSocket() noexcept = default;

  /// A closed socket, to connect or to accept into, with the context's default options. Touches no
  /// device yet.
  template <detail::ExecutorOrContext Executor>
  explicit MessageSocket(Executor&& executor)  // NOLINT(bugprone-forwarding-reference-overload)
      : BasicSocket(detail::executor_of(executor)) {
    detail::load_defaults(io_.executor, options_);
  }
  template <detail::ExecutorOrContext Executor>
  MessageSocket(Executor&& executor, const MessageOptions& options)
      : BasicSocket(detail::executor_of(executor)), options_(options) {}

  /// Sends `buffers` as one message, which may be empty. A large one waits for the peer's receive.
  ///
  /// @par Completion
  /// `void(error_code, std::size_t)`, once `buffers` are free again. `message_size` above the
  /// peer's `max_message_size`, after which the socket is still usable. `broken_pipe` after this
  /// end's shutdown, or once the peer receives no more.
  /// @par Cancellation
  /// Total, until the bytes of a large message have begun to move; then it goes on to its real
  /// result.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_send(const Buffers& buffers, Token&& token = {}) {
    return detail::initiate<detail::Transfer, std::size_t>(
        io_, std::forward<Token>(token),
        [this](detail::Transfer& operation) { start_write(operation); }, buffers);
  }

  /// Receives the next message into `buffers`, which must stay valid until it completes.
  ///
  /// @par Completion
  /// `void(error_code, std::size_t)`. `message_size` if the message does not fit; it then stays.
  /// After the last whole message comes `eof` if the peer shut down or closed, and otherwise
  /// `connection_reset` or the failure.
  /// @par Cancellation
  /// Total until it has asked for a large message; then it goes on to its real result.
  template <detail::MutableBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_receive(const Buffers& buffers, Token&& token = {}) {
    return detail::initiate<detail::Transfer, std::size_t>(
        io_, std::forward<Token>(token), receive_as<detail::OperationKind::receive_copy>(),
        buffers);
  }

  /// Receives the next message into the library's memory. Keeping the `Message` holds no other up.
  ///
  /// @par Completion
  /// `void(error_code, Message)`. `message_size` above `max_allocation`; the message then stays.
  /// Otherwise as for `async_receive`.
  /// @par Cancellation
  /// Total until it has asked for a large message; then it goes on to its real result.
  template <detail::TokenFor<Message> Token = asio::deferred_t>
  auto async_receive_message(Token&& token = {}) {
    return detail::initiate<detail::MessageReceive, Message>(
        io_, std::forward<Token>(token), receive_as<detail::OperationKind::receive_message>());
  }

  /// Waits for the next message, and takes nothing. The sender may still cancel a large one, and a
  /// receive then gets the message after it.
  ///
  /// @par Completion
  /// `void(error_code, std::size_t)`, with the message's size. The errors of `async_receive`,
  /// but for `message_size`.
  /// @par Cancellation
  /// Total.
  template <detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_next_size(Token&& token = {}) {
    return detail::initiate<detail::Transfer, std::size_t>(
        io_, std::forward<Token>(token), receive_as<detail::OperationKind::next_size>());
  }

  // The blocking forms of those four. In `non_blocking` mode a message is still moved whole or not
  // at all: once one has begun, the call goes on for as long as the peer answers.
  template <detail::ConstBuffers Buffers>
  std::size_t send(const Buffers& buffers) {
    return detail::or_throw("send", [&](error_code& error) { return send(buffers, error); });
  }
  template <detail::ConstBuffers Buffers>
  std::size_t send(const Buffers& buffers, error_code& error) {
    detail::BlockingTransfer operation(buffers);
    operation.flags = is_non_blocking_ ? MSG_DONTWAIT : 0;
    start_write(operation);
    error = await(operation);
    return operation.result;
  }
  template <detail::MutableBuffers Buffers>
  std::size_t receive(const Buffers& buffers) {
    return detail::or_throw("receive", [&](error_code& error) { return receive(buffers, error); });
  }
  template <detail::MutableBuffers Buffers>
  std::size_t receive(const Buffers& buffers, error_code& error) {
    detail::BlockingTransfer operation(buffers);
    receive_as<detail::OperationKind::receive_copy>()(operation);
    error = await(operation);
    return operation.result;
  }
  Message receive_message();
  Message receive_message(error_code& error);
  std::size_t next_size();
  std::size_t next_size(error_code& error);

  /// Drops the message that `async_next_size`, or a receive that gave `message_size`, last found. A
  /// large one is never transferred, and its send succeeds. Fails with `errc::no_message` if that
  /// message has been taken or skipped already.
  void skip();
  error_code skip(error_code& error) noexcept;

  /// Those that it connected with, or was accepted with.
  [[nodiscard]] MessageOptions options() const noexcept;

  /// Where a `MemoryRegion` must be to spare large messages their registration. Empty while there
  /// is no RDMA connection.
  [[nodiscard]] ProtectionDomain domain() const noexcept;

 private:
  template <detail::OperationKind Kind>
  struct StartReceive {
    void operator()(detail::Transfer& operation) const {
      operation.kind = Kind;
      socket->start_read(operation);
    }
    MessageSocket* socket;
  };
  template <detail::OperationKind Kind>
  StartReceive<Kind> receive_as() noexcept {
    return {this};
  }

  [[nodiscard]] std::shared_ptr<const detail::CarrierFactory> make_factory() const final;

  MessageOptions options_;
};

}  // namespace asio_rdma
