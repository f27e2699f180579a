#pragma once

#include <asio_rdma/connection.hpp>
#include <asio_rdma/connection_options.hpp>
#include <asio_rdma/route.hpp>
#include <memory>
#include <string>
#include <string_view>

namespace asio_rdma {

namespace detail {
class Dialer;
}

/// Makes connections, any number at once.
///
/// A loopback address stands for this machine's own RDMA addresses.
///
/// @par Cancellation
/// Terminal and partial: the server may have seen the request.
/// @par Threads
/// Distinct objects are safe, and one object needs a strand.
class Connector {
 public:
  using executor_type = asio::any_io_executor;

  /// Touches no device yet, so whatever is wrong reaches the handler.
  template <detail::ExecutorOrContext Executor>
  explicit Connector(Executor&& executor,  // NOLINT(bugprone-forwarding-reference-overload)
                     const ConnectionOptions& options = {})
      : io_(detail::executor_of(executor)), options_(options) {}

  /// Pending operations go with the move. `other` stays usable.
  Connector(Connector&& other) noexcept = default;

  /// Cancels this connector's operations first.
  Connector& operator=(Connector&& other) noexcept;

  /// Calls `cancel()`.
  ~Connector() { cancel(); }

  /// Makes later connections start from `address`, and so from its device. With an unspecified
  /// address, the default, the routing table chooses.
  void set_source_address(const asio::ip::address& address) noexcept { source_ = address; }

  /// Connects, within `connect_timeout`.
  ///
  /// @par Completion
  /// `void(error_code, Connection)`. `connection_refused` if nobody listens, `error::rejected` if
  /// the server said no. After a failure the closed connection has the `diagnostic()`, and after a
  /// rejection the `peer_private_data()`.
  template <detail::TokenFor<Connection> Token = asio::deferred_t>
  auto async_connect(const Endpoint& server, Token&& token = {}) {
    return detail::initiate<detail::ConnectOperation, Connection>(
        io_, std::forward<Token>(token),
        [this, server](detail::ConnectOperation& operation) { start_connect(operation, server); });
  }

  /// Looks the name up, and tries each address until a server accepts or rejects.
  template <detail::TokenFor<Connection> Token = asio::deferred_t>
  auto async_connect(std::string_view host, std::string_view service, Token&& token = {}) {
    return detail::initiate<detail::ConnectOperation, Connection>(
        io_, std::forward<Token>(token),
        [this, host = std::string(host), service = std::string(service)](
            detail::ConnectOperation& operation) { start_connect(operation, host, service); });
  }

  /// Finds the device that leads to `server`, within `connect_timeout`. It says nothing of whether
  /// anyone listens there.
  ///
  /// @par Completion
  /// `void(error_code, Route)`.
  template <detail::TokenFor<Route> Token = asio::deferred_t>
  auto async_resolve(const Endpoint& server, Token&& token = {}) {
    return detail::initiate<ResolveOperation, Route>(
        io_, std::forward<Token>(token),
        [this, server](ResolveOperation& operation) { start_resolve(operation, server); });
  }

  /// Pending operations complete with `operation_aborted`.
  void cancel() noexcept;

  [[nodiscard]] executor_type get_executor() const noexcept { return io_.executor; }

 private:
  friend detail::Internals;
  using ResolveOperation = detail::OperationWith<Route>;

  detail::Dialer& dialer_for(detail::Operation& operation);
  void start_connect(detail::ConnectOperation& operation, const Endpoint& server);
  void start_connect(detail::ConnectOperation& operation, const std::string& host,
                     const std::string& service);
  void start_resolve(ResolveOperation& operation, const Endpoint& server);

  detail::IoExecutor io_;
  ConnectionOptions options_;
  asio::ip::address source_;
  std::shared_ptr<detail::Dialer> dialer_;
};

}  // namespace asio_rdma
