#pragma once

#include <asio_rdma/acceptor.hpp>
#include <asio_rdma/detail/acceptor_steps.hpp>
#include <asio_rdma/detail/rebound.hpp>
#include <asio_rdma/message_options.hpp>
#include <asio_rdma/message_socket.hpp>

namespace asio_rdma {

/// Listens for message sockets. It binds as an `Acceptor` does.
///
/// With `MessageOptions::fallback` it serves TCP clients too, on the same port. One that is
/// made without an endpoint has `open`, `bind` and `listen`, as a `StreamAcceptor` has.
///
/// @par Threads
/// As for `tcp::acceptor`: distinct objects are safe, and one object needs a strand.
class MessageAcceptor : public detail::AcceptorSteps<MessageAcceptor> {
 public:
  using executor_type = asio::any_io_executor;

  /// A closed acceptor, for `open`, `bind` and `listen`. Touches no device yet.
  template <detail::ExecutorOrContext Executor,
            std::same_as<MessageOptions> Options = MessageOptions>
  explicit MessageAcceptor(Executor&& executor,  // NOLINT(bugprone-forwarding-reference-overload)
                           const Options& options = {})
      : acceptor_(detail::executor_of(executor)), options_(options) {}

  /// Binds and listens. Port 0 picks a free one. `options` are for the accepted sockets.
  template <detail::ExecutorOrContext Executor>
  MessageAcceptor(Executor&& executor, const Endpoint& endpoint, const MessageOptions& options = {})
      : acceptor_(detail::executor_of(executor)), options_(options) {
    start_listening(endpoint);
  }

  /// After a failure the acceptor is closed.
  template <detail::ExecutorOrContext Executor>
  MessageAcceptor(Executor&& executor, const Endpoint& endpoint, const MessageOptions& options,
                  error_code& error)
      : acceptor_(detail::executor_of(executor)), options_(options) {
    catch_into(error, [&] { start_listening(endpoint); });
  }

  template <detail::ExecutorOrContext Executor>
  MessageAcceptor(Executor&& executor, const Endpoint& endpoint, error_code& error)
      : MessageAcceptor(executor, endpoint, {}, error) {}

  /// Accepts the next client that completes its handshake. One that fails or stalls is passed over.
  /// So is an RDMA client of another protocol, which is told why in the rejection's private data.
  ///
  /// `peer_executor` becomes the socket's executor, and may belong to another context.
  /// @par Completion
  /// `void(error_code, MessageSocket)`. A failure of this end, such as
  /// `error::locked_memory_limit`, rejects one client and leaves the acceptor usable; the closed
  /// socket has the `diagnostic()`. Under `prefer_rdma` no failure of RDMA is reported, since that
  /// client comes by TCP.
  /// @par Cancellation
  /// Total, as for `Acceptor::async_accept`.
  template <detail::ExecutorOrContext Executor,
            detail::TokenFor<MessageSocket> Token = asio::deferred_t>
  auto async_accept(Executor&& peer_executor, Token&& token = {}) {
    return detail::initiate<detail::OperationWith<MessageSocket>, MessageSocket>(
        acceptor_.io(), std::forward<Token>(token),
        [this, serving = detail::executor_of(peer_executor)](
            detail::OperationWith<MessageSocket>& operation) {
          operation.result = MessageSocket(serving, options_);
          start_accept(operation, operation.result, nullptr);
        });
  }

  /// The same, onto the acceptor's executor.
  template <detail::TokenFor<MessageSocket> Token = asio::deferred_t>
  requires(!detail::AcceptArgument<Token, MessageSocket>)  //
      auto async_accept(Token&& token = {}) {
    return async_accept(get_executor(), std::forward<Token>(token));
  }

  /// Accepts into `peer`, which must be closed and outlive the operation. `peer` keeps its
  /// executor, if it has one, but the acceptor's options apply.
  ///
  /// @par Completion
  /// `void(error_code)`. The errors of the forms above, and `already_open` if `peer` is open.
  /// @par Cancellation
  /// Total.
  template <detail::TokenFor<> Token = asio::deferred_t>
  requires(!detail::AcceptArgument<Token, MessageSocket>)  //
      auto async_accept(MessageSocket& peer, Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        acceptor_.io(), std::forward<Token>(token),
        [this, &peer](detail::Operation& operation) { start_accept(operation, peer, nullptr); });
  }

  /// The same, and `remote` gets the client's address. `remote` too must outlive the operation.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_accept(MessageSocket& peer, Endpoint& remote, Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        acceptor_.io(), std::forward<Token>(token),
        [this, &peer, &remote](detail::Operation& operation) {
          start_accept(operation, peer, &remote);
        });
  }

  /// Pending operations complete with `operation_aborted`. The acceptor goes on listening.
  void cancel() noexcept { acceptor_.cancel(); }
  void cancel(error_code& error) noexcept {
    cancel();
    error.clear();
  }

  /// Cancels, stops listening and rejects the clients that wait. Accepted sockets live on.
  void close() noexcept {
    undo_open();
    acceptor_.close();
  }
  void close(error_code& error) noexcept {
    close();
    error.clear();
  }

  [[nodiscard]] bool is_open() const noexcept { return awaits_bind() || acceptor_.is_open(); }
  /// Why RDMA clients are not served, or success if they are on some address.
  [[nodiscard]] error_code rdma_status() const noexcept { return acceptor_.rdma_status(); }
  [[nodiscard]] Endpoint local_endpoint() const noexcept {
    error_code ignored;
    return local_endpoint(ignored);
  }
  [[nodiscard]] Endpoint local_endpoint(error_code& error) const noexcept {
    return acceptor_.local_endpoint(error);
  }
  [[nodiscard]] executor_type get_executor() const noexcept { return acceptor_.io().executor; }

 private:
  friend AcceptorSteps;

  void start_listening(const Endpoint& endpoint);
  void start_accept(detail::Operation& operation, MessageSocket& peer, Endpoint* remote);

  detail::SocketAcceptor acceptor_;
  MessageOptions options_;
};

}  // namespace asio_rdma
