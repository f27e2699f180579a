#pragma once

#include <asio_rdma/connection.hpp>
#include <asio_rdma/connection_options.hpp>
#include <asio_rdma/detail/destination.hpp>
#include <asio_rdma/route.hpp>
#include <memory>
#include <string>
#include <string_view>

namespace asio_rdma {

namespace detail {
class ConnectorState;
}

/// Makes connections, any number at once.
///
/// A loopback address stands for this machine's own RDMA addresses.
///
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

  /// Connects to `server`, within `connect_timeout`.
  ///
  /// @par Completion
  /// `void(error_code, Connection)`. `connection_refused` if nobody listens, `error::rejected` if
  /// the server said no, and `timed_out` or `error::peer_unreachable` if it is silent. This end's
  /// own failures include `error::no_device`, `error::address_not_rdma` and
  /// `error::locked_memory_limit`. After a failure the closed connection has the `diagnostic()`,
  /// and after a rejection the `peer_private_data()`.
  /// @par Cancellation
  /// Terminal and partial: the server may have seen the request.
  template <detail::TokenFor<Connection> Token = asio::deferred_t>
  auto async_connect(const Endpoint& server, Token&& token = {}) {
    return detail::initiate<detail::ConnectOperation, Connection>(
        io_, std::forward<Token>(token), Start{this, detail::Destination(server)});
  }

  /// The same by name: looks `host` and `service` up, and tries each address until a server accepts
  /// or rejects. The look-up can give `host_not_found` or `service_not_found`.
  template <detail::TokenFor<Connection> Token = asio::deferred_t>
  auto async_connect(std::string_view host, std::string_view service, Token&& token = {}) {
    return detail::initiate<detail::ConnectOperation, Connection>(
        io_, std::forward<Token>(token), Start{this, detail::Destination(host, service)});
  }

  /// Finds the device that leads to `server`, within `connect_timeout`. It says nothing of whether
  /// anyone listens there.
  ///
  /// @par Completion
  /// `void(error_code, Route)`. `error::no_device`, `error::address_not_rdma`,
  /// `error::peer_unreachable` or `timed_out`; the route then has the `diagnostic()`.
  /// @par Cancellation
  /// Total.
  template <detail::TokenFor<Route> Token = asio::deferred_t>
  auto async_resolve(const Endpoint& server, Token&& token = {}) {
    return detail::initiate<ResolveOperation, Route>(io_, std::forward<Token>(token),
                                                     Start{this, detail::Destination(server)});
  }

  /// The same by name: gives the route to the first address of `host` that has one.
  template <detail::TokenFor<Route> Token = asio::deferred_t>
  auto async_resolve(std::string_view host, std::string_view service, Token&& token = {}) {
    return detail::initiate<ResolveOperation, Route>(
        io_, std::forward<Token>(token), Start{this, detail::Destination(host, service)});
  }

  /// Pending operations complete with `operation_aborted`.
  void cancel() noexcept;

  [[nodiscard]] executor_type get_executor() const noexcept { return io_.executor; }

 private:
  using ResolveOperation = detail::OperationWith<Route>;

  /// Runs when the token launches the operation.
  struct Start {
    void operator()(detail::ConnectOperation& operation) const;
    void operator()(ResolveOperation& operation) const;

    Connector* connector;
    detail::Destination server;
  };

  bool make_state(detail::Operation& operation);

  detail::IoExecutor io_;
  ConnectionOptions options_;
  asio::ip::address source_;
  std::shared_ptr<detail::ConnectorState> state_;
};

}  // namespace asio_rdma
