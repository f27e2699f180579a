#pragma once

#include <asio_rdma/connection.hpp>
#include <asio_rdma/detail/pending_setup.hpp>

namespace asio_rdma {

/// A client that waits for an answer. Dropping the request rejects it.
class ConnectRequest {
 public:
  using executor_type = asio::any_io_executor;

  /// Holds no request. Answering gives `bad_descriptor`.
  ConnectRequest() noexcept = default;

  [[nodiscard]] executor_type get_executor() const noexcept { return setup_.io.executor; }
  [[nodiscard]] Device device() const noexcept { return setup_.device; }
  [[nodiscard]] Endpoint local_endpoint() const noexcept { return setup_.local; }
  [[nodiscard]] Endpoint remote_endpoint() const noexcept { return setup_.remote; }

  /// What the client sent with its request. Untrusted.
  [[nodiscard]] const PrivateData& private_data() const noexcept {
    return setup_.peer_private_data;
  }

  /// Why `Acceptor::async_next_request` failed, with the figures. Empty if it did not.
  [[nodiscard]] std::string diagnostic() const { return setup_.diagnostic; }

  /// What `async_accept` uses unless it is given other options. At first the `Acceptor`'s.
  [[nodiscard]] ConnectionOptions& options() noexcept { return setup_.options; }
  [[nodiscard]] const ConnectionOptions& options() const noexcept { return setup_.options; }

  /// Puts the connection into `domain`, which must be of `device()`, in place of the default one.
  void use_domain(const ProtectionDomain& domain) { setup_.use_domain(domain); }
  void use_domain(const ProtectionDomain& domain, error_code& error);

  /// Turns the client away. It sees `error::rejected` and `data` (148 bytes at most). A client
  /// that has left meanwhile is no error.
  void reject(const PrivateData& data = {}) { setup_.reject(data); }
  void reject(const PrivateData& data, error_code& error);
  void reject(error_code& error) { reject({}, error); }

  /// Accepts, with `options`. This uses the request up, and it need not outlive the operation.
  ///
  /// `peer_executor` becomes the connection's executor, and may belong to another context.
  /// @par Completion
  /// `void(error_code, Connection)`. `connection_aborted` if the client has left, `timed_out` if it
  /// stalls, and `bad_descriptor` if the request is used up. After a failure the closed connection
  /// has the `diagnostic()`.
  /// @par Cancellation
  /// Terminal and partial: the client is turned away.
  template <detail::ExecutorOrContext Executor,
            detail::TokenFor<Connection> Token = asio::deferred_t>
  auto async_accept(Executor&& peer_executor, const ConnectionOptions& options,
                    Token&& token = {}) {
    return setup_.async_proceed(detail::IoExecutor(detail::executor_of(peer_executor)), options,
                                std::forward<Token>(token));
  }

  /// The same, with `options()`.
  template <detail::ExecutorOrContext Executor,
            detail::TokenFor<Connection> Token = asio::deferred_t>
  auto async_accept(Executor&& peer_executor, Token&& token = {}) {
    return async_accept(peer_executor, setup_.options, std::forward<Token>(token));
  }

  /// The same, onto the acceptor's executor.
  template <detail::TokenFor<Connection> Token = asio::deferred_t>
  auto async_accept(const ConnectionOptions& options, Token&& token = {}) {
    return async_accept(setup_.io.executor, options, std::forward<Token>(token));
  }

  /// The same, with `options()` and onto the acceptor's executor.
  template <detail::TokenFor<Connection> Token = asio::deferred_t>
  auto async_accept(Token&& token = {}) {
    return async_accept(setup_.io.executor, setup_.options, std::forward<Token>(token));
  }

 private:
  friend detail::Internals;
  detail::PendingSetup setup_;
};

}  // namespace asio_rdma
