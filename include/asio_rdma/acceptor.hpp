#pragma once

#include <asio_rdma/connect_request.hpp>
#include <asio_rdma/connection.hpp>
#include <asio_rdma/connection_options.hpp>
#include <asio_rdma/detail/acceptor_steps.hpp>
#include <asio_rdma/detail/rebound.hpp>
#include <memory>

namespace asio_rdma {

namespace detail {
class AcceptorState;
}

/// Listens for connections.
///
/// Bound to a wildcard address it listens on every device, and `::` takes IPv4 clients too. Bound
/// to a loopback address it is like `::`, but rejects clients from other hosts: a filter on their
/// address and path, not authentication.
///
/// Bound to one address it follows that address to another device or interface, as in a bond's
/// fail-over. If the address stays away, the pending operations fail once, with
/// `error::address_not_rdma`. The acceptor stays open, and listens again when the address is back.
///
/// An acceptor that is made without an endpoint is closed, and has `tcp::acceptor`'s `open`,
/// `set_option`, `get_option`, `bind` and `listen`. It listens from `bind` on. It takes
/// `reuse_address`, `no_delay(true)` and `v6_only(false)`, which always hold, and ignores
/// `listen`'s backlog.
///
/// @par Threads
/// As for `tcp::acceptor`: distinct objects are safe, and one object needs a strand.
class Acceptor : public detail::AcceptorSteps<Acceptor> {
 public:
  using executor_type = asio::any_io_executor;
  /// For queries only. Null once closed. It changes when the acceptor follows its address.
  using native_handle_type = rdma_cm_id*;

  /// `other` is an acceptor whose `async_accept` defaults to the token that `Executor` names.
  template <class Executor>
  struct rebind_executor {  // NOLINT(readability-identifier-naming)
    using other = std::conditional_t<std::same_as<Executor, executor_type>, Acceptor,
                                     detail::ReboundAcceptor<Acceptor, Connection, Executor>>;
  };

  /// A closed acceptor, for `open`, `bind` and `listen`. Touches no device yet.
  template <detail::ExecutorOrContext Executor,
            std::same_as<ConnectionOptions> Options = ConnectionOptions>
  explicit Acceptor(Executor&& executor,  // NOLINT(bugprone-forwarding-reference-overload)
                    const Options& options = {})
      : io_(detail::executor_of(executor)), options_(options) {}

  /// Calls `open`.
  template <detail::ExecutorOrContext Executor, std::same_as<protocol_type> Protocol>
  Acceptor(Executor&& executor, const Protocol& protocol) : Acceptor(executor) {
    open(protocol);
  }

  /// As on `tcp::acceptor`. The address is reused in any case.
  template <detail::ExecutorOrContext Executor, std::same_as<bool> Flag>
  Acceptor(Executor&& executor, const Endpoint& endpoint, Flag /*reuse_address*/)
      : Acceptor(executor, endpoint) {}

  /// Binds and listens. Port 0 picks a free one. `options` are for the accepted connections.
  template <detail::ExecutorOrContext Executor>
  Acceptor(Executor&& executor, const Endpoint& endpoint, const ConnectionOptions& options = {})
      : io_(detail::executor_of(executor)), options_(options) {
    start_listening(endpoint);
  }

  /// After a failure the acceptor is closed.
  template <detail::ExecutorOrContext Executor>
  Acceptor(Executor&& executor, const Endpoint& endpoint, const ConnectionOptions& options,
           error_code& error)
      : io_(detail::executor_of(executor)), options_(options) {
    catch_into(error, [&] { start_listening(endpoint); });
  }

  template <detail::ExecutorOrContext Executor>
  Acceptor(Executor&& executor, const Endpoint& endpoint, error_code& error)
      : Acceptor(executor, endpoint, {}, error) {}

  /// `other` is left closed, with its executor.
  Acceptor(Acceptor&& other) noexcept = default;

  /// Closes this acceptor first.
  Acceptor& operator=(Acceptor&& other) noexcept;

  /// Calls `close()`.
  ~Acceptor() { close(); }

  /// Accepts the next client that completes its handshake. One that fails or stalls is passed over.
  ///
  /// While an accept is pending, the handshakes of all waiting clients overlap, as far as
  /// `ConnectionOptions::backlog` allows. Their connections go to the next accepts.
  ///
  /// `peer_executor` becomes the connection's executor, and may belong to another context.
  /// @par Completion
  /// `void(error_code, Connection)`. A failure of this end, such as `error::locked_memory_limit`,
  /// rejects one client and leaves the acceptor usable; the closed connection has the
  /// `diagnostic()`.
  /// @par Cancellation
  /// Total: a client whose handshake has begun is kept for the next `async_accept`.
  template <detail::ExecutorOrContext Executor,
            detail::TokenFor<Connection> Token = asio::deferred_t>
  auto async_accept(Executor&& peer_executor, Token&& token = {}) {
    return detail::initiate<AcceptOperation, Connection>(
        io_, std::forward<Token>(token),
        [this, serving = detail::IoExecutor(detail::executor_of(peer_executor))](
            AcceptOperation& operation) { start_accept(operation, serving); });
  }

  /// The same, onto the acceptor's executor.
  template <detail::TokenFor<Connection> Token = asio::deferred_t>
  requires(!detail::AcceptArgument<Token, Connection>)  //
      auto async_accept(Token&& token = {}) {
    return async_accept(io_.executor, std::forward<Token>(token));
  }

  /// Accepts into `peer`, which must be closed and outlive the operation. `peer` keeps its
  /// executor, if it has one.
  ///
  /// @par Completion
  /// `void(error_code)`. The errors of the forms above, and `already_open` if `peer` is open.
  /// @par Cancellation
  /// Total.
  template <detail::TokenFor<> Token = asio::deferred_t>
  requires(!detail::AcceptArgument<Token, Connection>)  //
      auto async_accept(Connection& peer, Token&& token = {}) {
    return detail::initiate<detail::Operation>(io_, std::forward<Token>(token),
                                               [this, &peer](detail::Operation& operation) {
                                                 start_accept_into(operation, peer, nullptr);
                                               });
  }

  /// The same, and `remote` gets the client's address. `remote` too must outlive the operation.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_accept(Connection& peer, Endpoint& remote, Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        io_, std::forward<Token>(token), [this, &peer, &remote](detail::Operation& operation) {
          start_accept_into(operation, peer, &remote);
        });
  }

  /// Waits for a client's request, so that the program can look at the client before it accepts.
  ///
  /// @par Completion
  /// `void(error_code, ConnectRequest)`. After a failure of this end, such as
  /// `error::address_not_rdma` or `error::device_removed`, the request has the `diagnostic()`.
  /// @par Cancellation
  /// Total: no client is lost.
  template <detail::TokenFor<ConnectRequest> Token = asio::deferred_t>
  auto async_next_request(Token&& token = {}) {
    return detail::initiate<RequestOperation, ConnectRequest>(
        io_, std::forward<Token>(token),
        [this](RequestOperation& operation) { start_next_request(operation); });
  }

  /// Pending operations complete with `operation_aborted`. The acceptor goes on listening.
  void cancel() noexcept;
  void cancel(error_code& error) noexcept {
    cancel();
    error.clear();
  }

  /// Cancels, stops listening and rejects the clients that wait. Connections and requests that were
  /// handed out live on.
  void close() noexcept;
  void close(error_code& error) noexcept {
    close();
    error.clear();
  }

  [[nodiscard]] bool is_open() const noexcept;
  [[nodiscard]] Endpoint local_endpoint() const noexcept;
  [[nodiscard]] Endpoint local_endpoint(error_code& error) const noexcept;
  [[nodiscard]] executor_type get_executor() const noexcept { return io_.executor; }
  [[nodiscard]] native_handle_type native_handle() const noexcept;

 private:
  friend AcceptorSteps;
  using AcceptOperation = detail::ConnectOperation;
  using RequestOperation = detail::OperationWith<ConnectRequest>;

  void start_listening(const Endpoint& endpoint);
  void start_accept(AcceptOperation& operation, const detail::IoExecutor& serving);
  void start_accept_into(detail::Operation& operation, Connection& peer, Endpoint* remote);
  void accept_into(detail::Operation& operation, Connection& peer, Endpoint* remote);
  void start_next_request(RequestOperation& operation);

  detail::IoExecutor io_;
  ConnectionOptions options_;
  std::shared_ptr<detail::AcceptorState> state_;
};

}  // namespace asio_rdma
