#pragma once

#include <asio_rdma/acceptor.hpp>
#include <asio_rdma/detail/acceptor_steps.hpp>
#include <asio_rdma/stream.hpp>
#include <asio_rdma/stream_options.hpp>

namespace asio_rdma {

/// Listens for streams, in place of a `tcp::acceptor`. It binds as an `Acceptor` does.
///
/// With `StreamOptions::fallback` it serves TCP clients too, on the same port.
///
/// An acceptor that is made without an endpoint is closed, and has `tcp::acceptor`'s `open`,
/// `set_option`, `get_option`, `bind` and `listen`. It listens from `bind` on. It takes
/// `reuse_address`, `no_delay(true)` and `v6_only(false)`, which always hold, and ignores
/// `listen`'s backlog.
///
/// @par Threads
/// As for `tcp::acceptor`: distinct objects are safe, and one object needs a strand.
class StreamAcceptor : public detail::AcceptorSteps<StreamAcceptor> {
 public:
  using executor_type = asio::any_io_executor;

  /// `other` is an acceptor whose accepts default to the token that `Executor` names.
  template <class Executor>
  struct rebind_executor {  // NOLINT(readability-identifier-naming)
    using other = std::conditional_t<std::same_as<Executor, executor_type>, StreamAcceptor,
                                     detail::ReboundAcceptor<StreamAcceptor, Stream, Executor>>;
  };

  /// A closed acceptor, for `open`, `bind` and `listen`. Touches no device yet.
  template <detail::ExecutorOrContext Executor, std::same_as<StreamOptions> Options = StreamOptions>
  explicit StreamAcceptor(Executor&& executor,  // NOLINT(bugprone-forwarding-reference-overload)
                          const Options& options = {})
      : acceptor_(detail::executor_of(executor)), options_(options) {}

  /// Calls `open`.
  template <detail::ExecutorOrContext Executor, std::same_as<protocol_type> Protocol>
  StreamAcceptor(Executor&& executor, const Protocol& protocol) : StreamAcceptor(executor) {
    open(protocol);
  }

  /// As on `tcp::acceptor`. The address is reused in any case.
  template <detail::ExecutorOrContext Executor, std::same_as<bool> Flag>
  StreamAcceptor(Executor&& executor, const Endpoint& endpoint, Flag /*reuse_address*/)
      : StreamAcceptor(executor, endpoint) {}

  /// Binds and listens. Port 0 picks a free one. `options` are for the accepted streams.
  template <detail::ExecutorOrContext Executor>
  StreamAcceptor(Executor&& executor, const Endpoint& endpoint, const StreamOptions& options = {})
      : acceptor_(detail::executor_of(executor)), options_(options) {
    start_listening(endpoint);
  }

  /// After a failure the acceptor is closed.
  template <detail::ExecutorOrContext Executor>
  StreamAcceptor(Executor&& executor, const Endpoint& endpoint, const StreamOptions& options,
                 error_code& error)
      : acceptor_(detail::executor_of(executor)), options_(options) {
    catch_into(error, [&] { start_listening(endpoint); });
  }

  template <detail::ExecutorOrContext Executor>
  StreamAcceptor(Executor&& executor, const Endpoint& endpoint, error_code& error)
      : StreamAcceptor(executor, endpoint, {}, error) {}

  /// Accepts the next client that completes its handshake. One that fails or stalls is passed over.
  /// So is an RDMA client that is no stream, which is told why in the rejection's private data.
  ///
  /// `peer_executor` becomes the stream's executor, and may belong to another context.
  /// @par Completion
  /// `void(error_code, Stream)`. A failure of this end, such as `error::locked_memory_limit`,
  /// rejects one client and leaves the acceptor usable; the closed stream has the `diagnostic()`.
  /// Under `prefer_rdma` no failure of RDMA is reported, since that client comes by TCP.
  /// @par Cancellation
  /// Total, as for `Acceptor::async_accept`.
  template <detail::ExecutorOrContext Executor, detail::TokenFor<Stream> Token = asio::deferred_t>
  auto async_accept(Executor&& peer_executor, Token&& token = {}) {
    return detail::initiate<detail::OperationWith<Stream>, Stream>(
        acceptor_.io(), std::forward<Token>(token),
        [this,
         serving = detail::executor_of(peer_executor)](detail::OperationWith<Stream>& operation) {
          operation.result = Stream(serving, options_);
          start_accept(operation, operation.result, nullptr);
        });
  }

  /// The same, onto the acceptor's executor.
  template <detail::TokenFor<Stream> Token = asio::deferred_t>
  requires(!detail::AcceptArgument<Token, Stream>)  //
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
  requires(!detail::AcceptArgument<Token, Stream>)  //
      auto async_accept(Stream& peer, Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        acceptor_.io(), std::forward<Token>(token),
        [this, &peer](detail::Operation& operation) { start_accept(operation, peer, nullptr); });
  }

  /// The same, and `remote` gets the client's address. `remote` too must outlive the operation.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_accept(Stream& peer, Endpoint& remote, Token&& token = {}) {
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

  /// Cancels, stops listening and rejects the clients that wait. Accepted streams live on.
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
  void start_accept(detail::Operation& operation, Stream& peer, Endpoint* remote);

  detail::SocketAcceptor acceptor_;
  StreamOptions options_;
};

}  // namespace asio_rdma
