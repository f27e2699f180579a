#pragma once

#include <asio_rdma/default_options.hpp>
#include <asio_rdma/detail/blocking.hpp>
#include <asio_rdma/detail/destination.hpp>
#include <asio_rdma/detail/initiate.hpp>
#include <asio_rdma/detail/internals.hpp>
#include <asio_rdma/detail/socket_options.hpp>
#include <asio_rdma/device.hpp>
#include <asio_rdma/statistics.hpp>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>

namespace asio_rdma {

namespace detail {
class CarrierFactory;
class SocketState;
}  // namespace detail

/// What a `Stream` and a `MessageSocket` share: connecting, closing, expiry and the queries.
///
/// Pending operations go with a move, which leaves the source closed, with its executor. Assigning
/// to a socket, or destroying it, calls `close()`.
///
/// @par Blocking calls
/// They work on any thread, inside any handler, and whether or not the context runs. They call no
/// handler and ignore the expiry. A `close()` or `shutdown` from another thread ends them.
/// @par Errors
/// An operation on a closed socket gives `bad_descriptor`, and one that passes its expiry
/// `timed_out`. A peer that breaks the protocol ends the socket with `error::protocol_violation`.
/// @par Threads
/// As for `tcp::socket`: distinct objects are safe, and one object needs a strand.
class BasicSocket : public asio::socket_base {
 public:
  using executor_type = asio::any_io_executor;
  using endpoint_type = Endpoint;
  using protocol_type = asio::ip::tcp;
  using clock_type = std::chrono::steady_clock;

  /// Makes later connects start from `address`, as `Connector::set_source_address` does.
  void set_source_address(const asio::ip::address& address) noexcept { source_ = address; }

  /// Connects to `server`, within `connect_timeout`. Transfers that are begun meanwhile wait, and
  /// get its error if it fails. After a failure or a close, the socket may connect again.
  ///
  /// @par Completion
  /// `void(error_code)`: the errors of `Connector::async_connect`, and `error::not_a_stream` or
  /// `error::not_a_message_socket` if an RDMA server speaks something else. Where TCP was tried
  /// too, the error is TCP's. `already_connected` or `already_started` if the socket is open.
  /// @par Cancellation
  /// Terminal and partial: the server may have seen the request.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_connect(const Endpoint& server, Token&& token = {}) {
    return connect_to(detail::Destination(server), std::forward<Token>(token));
  }

  /// The same by name: looks `host` and `service` up, and tries each address until a server accepts
  /// or rejects.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_connect(std::string_view host, std::string_view service, Token&& token = {}) {
    return connect_to(detail::Destination(host, service), std::forward<Token>(token));
  }

  /// Closes the socket, and tries each of `endpoints`, such as a resolver's results.
  ///
  /// @par Completion
  /// `void(error_code, Endpoint)`, with the endpoint that it reached. The errors of the forms
  /// above, and `not_found` if there are no endpoints.
  /// @par Cancellation
  /// Terminal and partial: the server may have seen the request.
  template <detail::EndpointSequence Endpoints, detail::TokenFor<Endpoint> Token = asio::deferred_t>
  auto async_connect(const Endpoints& endpoints, Token&& token = {}) {
    return detail::initiate<detail::OperationWith<Endpoint>, Endpoint>(
        io_, std::forward<Token>(token),
        [this,
         server = detail::Destination(endpoints)](detail::OperationWith<Endpoint>& operation) {
          start_connect_to_any(operation, server);
        });
  }

  // The blocking forms of those three.
  void connect(const Endpoint& server) { connect_or_throw(detail::Destination(server)); }
  error_code connect(const Endpoint& server, error_code& error) {
    return error = connect_blocking(detail::Destination(server));
  }
  void connect(std::string_view host, std::string_view service) {
    connect_or_throw(detail::Destination(host, service));
  }
  error_code connect(std::string_view host, std::string_view service, error_code& error) {
    return error = connect_blocking(detail::Destination(host, service));
  }
  template <detail::EndpointSequence Endpoints>
  Endpoint connect(const Endpoints& endpoints) {
    return detail::or_throw("connect",
                            [&](error_code& error) { return connect(endpoints, error); });
  }
  template <detail::EndpointSequence Endpoints>
  Endpoint connect(const Endpoints& endpoints, error_code& error) {
    detail::OperationWith<Endpoint> operation;
    start_connect_to_any(operation, detail::Destination(endpoints));
    error = await(operation, true);
    return operation.result;
  }

  /// In this mode a blocking transfer or wait gives `would_block` in place of waiting for the
  /// peer's program. It ends with the socket's close.
  [[nodiscard]] bool non_blocking() const noexcept { return is_non_blocking_ && is_open(); }
  void non_blocking(bool is_on) {
    detail::or_throw("non_blocking", [&](error_code& error) { return non_blocking(is_on, error); });
  }
  error_code non_blocking(bool is_on, error_code& error) noexcept;

  /// Ends a direction. Sending: the peer gets `eof` after all that was accepted or begun.
  /// Receiving: receives give `eof`, and what has arrived or will arrive is dropped. The peer of a
  /// `MessageSocket` then gets `broken_pipe`.
  void shutdown(shutdown_type what);
  error_code shutdown(shutdown_type what, error_code& error);

  /// Aborts pending operations, and delivers what completed writes and sends have accepted.
  /// `run()`, the end of the context and `exit` wait until the network has taken that.
  void close() noexcept;
  error_code close(error_code& error) noexcept {
    close();
    return error = {};
  }

  /// Closes, and tells whether all that was accepted reached the peer's adapter, or on TCP its
  /// kernel. A `MessageSocket` first finishes its pending sends.
  ///
  /// @par Completion
  /// `void(error_code)`. `broken_pipe` if the peer stopped receiving too soon, `timed_out` after
  /// `linger` or the expiry, and on iWARP `error::delivery_unknown` if the peer left first.
  /// @par Cancellation
  /// Terminal and partial, with the effect of `close()`.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_close(Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        io_, std::forward<Token>(token),
        [this](detail::Operation& operation) { start_close(operation); });
  }

  /// Closes at once, and drops what has not been delivered. The peer gets `connection_reset`.
  void abort() noexcept { abort(std::string()); }
  /// The same, and `diagnostic()` then gives `reason`. The peer does not learn it.
  void abort(std::string reason) noexcept;

  /// Pending operations complete with `operation_aborted`, but for a large message that is on its
  /// way.
  void cancel() noexcept;
  error_code cancel(error_code& error) noexcept {
    cancel();
    return error = is_open() ? error_code() : asio::error::bad_descriptor;
  }

  /// Sets a time by which later asynchronous operations must be complete. Each keeps the time that
  /// it began with, and as on `beast::tcp_stream` a composed operation keeps it for all its steps.
  ///
  /// A late operation completes with `timed_out`. A late receive closes the socket. A late send
  /// aborts it, and so does a late receive of a message that is on its way.
  void expires_after(clock_type::duration time) noexcept;
  void expires_at(clock_type::time_point time) noexcept;
  void expires_never() noexcept { expires_at(clock_type::time_point::max()); }

  /// Whether it has been opened, is connecting or has connected, and has not been closed.
  [[nodiscard]] bool is_open() const noexcept;

  /// Whether the socket's last connect or accept gave it RDMA.
  [[nodiscard]] bool uses_rdma() const noexcept;
  /// Why the socket uses TCP. Success if it does not.
  [[nodiscard]] error_code fallback_reason() const noexcept;

  [[nodiscard]] executor_type get_executor() const noexcept { return io_.executor; }

  // The `error_code&` forms fail as on TCP. The others keep their values after the socket has
  // ended, and are empty rather than throwing.
  [[nodiscard]] Endpoint local_endpoint() const noexcept;
  [[nodiscard]] Endpoint local_endpoint(error_code& error) const noexcept;
  [[nodiscard]] Endpoint remote_endpoint() const noexcept;
  [[nodiscard]] Endpoint remote_endpoint(error_code& error) const noexcept;
  /// Empty on TCP.
  [[nodiscard]] Device device() const noexcept;
  /// `bytes_copied` counts this end's copies, and `bytes_written` what a `MessageSocket` sent by
  /// RDMA WRITE.
  [[nodiscard]] Statistics statistics() const noexcept;

  /// Why the socket failed or was never made, with the figures. Empty if nothing went wrong. For
  /// people: the wording may change.
  [[nodiscard]] std::string diagnostic() const;

 protected:
  /// @cond
  BasicSocket() noexcept = default;
  explicit BasicSocket(const executor_type& executor) noexcept
      : io_(executor), has_context_(true) {}
  BasicSocket(BasicSocket&& other) noexcept = default;
  BasicSocket& operator=(BasicSocket&& other) noexcept;
  virtual ~BasicSocket() { close(); }

  /// Whether a connect opens the socket, which then stays open if the connect fails.
  [[nodiscard]] virtual bool opens_at_connect() const noexcept { return false; }
  /// Of the options that the socket has now.
  [[nodiscard]] virtual std::shared_ptr<const detail::CarrierFactory> make_factory() const = 0;

  void start_read(detail::Transfer& operation);
  void start_write(detail::Transfer& operation);
  /// Completes with the error that it has, in order with the other handlers.
  void complete_at_once(detail::Operation& operation);

  /// Waits for an operation that has been started without a handler, and gives its error.
  error_code await(detail::Operation& operation, bool may_block);
  error_code await(detail::Transfer& operation) {
    return operation.is_simple ? error_code() : await(operation, !is_non_blocking_);
  }
  /// Replaces `state_`, for an open or a connect.
  void renew_state();

  /// The time that was set last, and the one that each direction uses.
  struct Expiry {
    clock_type::time_point latest = clock_type::time_point::max();
    clock_type::time_point of_reads = latest;
    clock_type::time_point of_writes = latest;
    /// Only a `StreamBuffer` sets it.
    clock_type::time_point of_blocking_calls = latest;
  };

  detail::IoExecutor io_;
  bool has_context_ = false;
  bool is_non_blocking_ = false;
  Expiry expiry_;
  detail::SocketOptions socket_options_;
  /// Null before the first connect or accept.
  std::shared_ptr<detail::SocketState> state_;
  /// @endcond

 private:
  friend detail::Internals;

  template <class Token>
  auto connect_to(detail::Destination server, Token&& token) {
    return detail::initiate<detail::Operation>(
        io_, std::forward<Token>(token),
        [this, server = std::move(server)](detail::Operation& operation) {
          start_connect(operation, server, nullptr);
        });
  }
  /// `chosen` gets the one of the server's addresses that was reached.
  void start_connect(detail::Operation& operation, const detail::Destination& server,
                     Endpoint* chosen);
  void start_connect_to_any(detail::OperationWith<Endpoint>& operation,
                            const detail::Destination& server);
  error_code connect_blocking(const detail::Destination& server);
  void connect_or_throw(const detail::Destination& server);
  void start_close(detail::Operation& operation);
  inline clock_type::time_point expiry_for(const detail::Operation& operation,
                                           clock_type::time_point& of_direction) noexcept;
  void renew_expiry(clock_type::time_point& of_direction) noexcept;

  asio::ip::address source_;
};

}  // namespace asio_rdma
