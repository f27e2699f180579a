#pragma once

#include <asio_rdma/detail/internals.hpp>
#include <asio_rdma/detail/message_receive.hpp>
#include <asio_rdma/detail/socket.hpp>
#include <asio_rdma/device.hpp>
#include <asio_rdma/endpoint.hpp>
#include <asio_rdma/message.hpp>
#include <asio_rdma/message_options.hpp>
#include <asio_rdma/protection_domain.hpp>
#include <asio_rdma/statistics.hpp>
#include <boost/asio/socket_base.hpp>
#include <chrono>
#include <string>
#include <string_view>

namespace asio_rdma {

/// Whole messages of any size, in order and with flow control. Its peer is a `MessageSocket`.
///
/// Its buffers may be any memory. Large messages move without a copy, and the peer can reach only
/// the bytes of a receive that is being filled. Any number of operations may be pending.
///
/// With `MessageOptions::fallback` it can use TCP instead.
///
/// @par Errors
/// An operation on a closed socket gives `bad_descriptor`, and one that passes its expiry
/// `timed_out`. A peer that breaks the protocol ends the socket with `error::protocol_violation`.
/// @par Threads
/// As for `tcp::socket`: distinct objects are safe, and one object needs a strand.
class MessageSocket {
 public:
  using executor_type = asio::any_io_executor;
  using endpoint_type = Endpoint;
  using shutdown_type = asio::socket_base::shutdown_type;
  using clock_type = std::chrono::steady_clock;

  static constexpr shutdown_type shutdown_receive = asio::socket_base::shutdown_receive;
  static constexpr shutdown_type shutdown_send = asio::socket_base::shutdown_send;
  static constexpr shutdown_type shutdown_both = asio::socket_base::shutdown_both;

  /// A closed socket without a context, to assign to or to accept into. It cannot connect.
  MessageSocket() noexcept = default;

  /// A closed socket, to connect or to accept into. Touches no device yet.
  template <detail::ExecutorOrContext Executor>
  explicit MessageSocket(Executor&& executor,  // NOLINT(bugprone-forwarding-reference-overload)
                         const MessageOptions& options = {})
      : socket_(detail::executor_of(executor)), options_(options) {}

  /// Pending operations go with the move. `other` is left closed, with its executor.
  MessageSocket(MessageSocket&& other) noexcept = default;

  /// Closes this socket first.
  MessageSocket& operator=(MessageSocket&& other) noexcept = default;

  /// Calls `close()`.
  ~MessageSocket() = default;

  /// Makes later connects start from `address`, as `Connector::set_source_address` does.
  void set_source_address(const asio::ip::address& address) noexcept {
    socket_.set_source_address(address);
  }

  /// Connects to `server`, within `connect_timeout`. Sends and receives that are begun meanwhile
  /// wait for the connect. After a failure or a close, the socket may connect again.
  ///
  /// @par Completion
  /// `void(error_code)`: the errors of `Connector::async_connect`, and
  /// `error::not_a_message_socket` if the server speaks something else; on TCP only the first send
  /// or receive tells that. `already_connected` or `already_started` if the socket is open.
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
        socket_.io(), std::forward<Token>(token),
        [this,
         server = detail::Destination(endpoints)](detail::OperationWith<Endpoint>& operation) {
          start_connect_to_any(operation, server);
        });
  }

  /// Sends `buffers` as one message, which may be empty. A large one waits for the peer's receive.
  ///
  /// @par Completion
  /// `void(error_code, std::size_t)`, once `buffers` are free again. `message_size` above the
  /// peer's `max_message_size`, after which the socket is still usable. `broken_pipe` after this
  /// end's shutdown, or once the peer receives no more.
  /// @par Cancellation
  /// Total while no byte has gone; then it goes on to its real result.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_send(const Buffers& buffers, Token&& token = {}) {
    return detail::initiate<detail::Transfer, std::size_t>(
        socket_.io(), std::forward<Token>(token),
        [this](detail::Transfer& operation) { socket_.start_write(operation); }, buffers);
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
        socket_.io(), std::forward<Token>(token), receive_as<detail::OperationKind::receive_copy>(),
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
        socket_.io(), std::forward<Token>(token),
        receive_as<detail::OperationKind::receive_message>());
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
        socket_.io(), std::forward<Token>(token), receive_as<detail::OperationKind::next_size>());
  }

  /// Drops the message that `async_next_size`, or a receive that gave `message_size`, last found. A
  /// large one is never transferred, and its send succeeds. Fails with `errc::no_message` if that
  /// message has been taken or skipped already.
  void skip();
  void skip(error_code& error) noexcept;

  /// Ends a direction. Sending: the peer gets `eof` after the sends that have been begun.
  /// Receiving: receives give `eof`, what has arrived is dropped, and the peer's sends fail.
  void shutdown(shutdown_type what) { socket_.shutdown(what); }
  void shutdown(shutdown_type what, error_code& error) { socket_.shutdown(what, error); }

  /// Aborts pending operations, and delivers the completed sends. `run()`, the end of the context
  /// and `exit` wait until the network has taken them.
  void close() noexcept { socket_.close(); }
  void close(error_code& error) noexcept {
    close();
    error.clear();
  }

  /// Aborts the receives, finishes the pending sends, and closes.
  ///
  /// @par Completion
  /// `void(error_code)`: success if every message reached the peer's adapter. `broken_pipe` if the
  /// peer stopped receiving before that, `timed_out` after `linger` or the expiry.
  /// @par Cancellation
  /// Terminal and partial, with the effect of `close()`.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_close(Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        socket_.io(), std::forward<Token>(token),
        [this](detail::Operation& operation) { socket_.start_close(operation); });
  }

  /// Closes at once, and drops what has not been delivered. The peer gets `connection_reset`.
  void abort() noexcept { socket_.abort(); }

  /// Pending operations complete with `operation_aborted`, unless their bytes are on their way.
  void cancel() noexcept { socket_.cancel(); }
  void cancel(error_code& error) noexcept {
    cancel();
    error.clear();
  }

  /// Sets a time by which later operations must be complete, as on a `Stream`.
  ///
  /// A late operation completes with `timed_out`. A late receive closes the socket. A late send
  /// aborts it, and so does a late receive of a message that is on its way. A direction that has an
  /// operation pending keeps its earlier time.
  void expires_after(clock_type::duration time) noexcept { socket_.expires_after(time); }
  void expires_at(clock_type::time_point time) noexcept { socket_.expires_at(time); }
  void expires_never() noexcept { expires_at(clock_type::time_point::max()); }

  /// Whether it is connecting or has connected, and has not been closed.
  [[nodiscard]] bool is_open() const noexcept { return socket_.is_open(); }

  /// Whether the socket's last connect or accept gave it RDMA.
  [[nodiscard]] bool uses_rdma() const noexcept { return socket_.uses_rdma(); }
  /// Why the socket uses TCP. Success if it does not.
  [[nodiscard]] error_code fallback_reason() const noexcept { return socket_.fallback_reason(); }

  [[nodiscard]] executor_type get_executor() const noexcept { return socket_.io().executor; }

  /// Where a `MemoryRegion` must be to spare large messages their registration. Empty while there
  /// is no RDMA connection.
  [[nodiscard]] ProtectionDomain domain() const noexcept;

  // These keep their values after the socket has ended. One that never connected gives empty ones,
  // and `not_connected`.
  [[nodiscard]] Endpoint local_endpoint() const noexcept {
    error_code ignored;
    return local_endpoint(ignored);
  }
  [[nodiscard]] Endpoint local_endpoint(error_code& error) const noexcept {
    return socket_.local_endpoint(error);
  }
  [[nodiscard]] Endpoint remote_endpoint() const noexcept {
    error_code ignored;
    return remote_endpoint(ignored);
  }
  [[nodiscard]] Endpoint remote_endpoint(error_code& error) const noexcept {
    return socket_.remote_endpoint(error);
  }
  [[nodiscard]] Device device() const noexcept { return socket_.device(); }
  /// `bytes_copied` counts this end's copies of messages, and `bytes_written` the part of
  /// `bytes_sent` that went by RDMA WRITE.
  [[nodiscard]] Statistics statistics() const noexcept { return socket_.statistics(); }

  /// Why the socket failed or was never made, with the figures. Empty if nothing went wrong. For
  /// people: the wording may change.
  [[nodiscard]] std::string diagnostic() const { return socket_.diagnostic(); }

 private:
  friend detail::Internals;

  template <detail::OperationKind Kind>
  struct StartReceive {
    void operator()(detail::Transfer& operation) const {
      operation.kind = Kind;
      socket->start_read(operation);
    }
    detail::Socket* socket;
  };
  template <detail::OperationKind Kind>
  StartReceive<Kind> receive_as() noexcept {
    return {&socket_};
  }

  template <class Token>
  auto connect_to(detail::Destination server, Token&& token) {
    return detail::initiate<detail::Operation>(
        socket_.io(), std::forward<Token>(token),
        [this, server = std::move(server)](detail::Operation& operation) {
          start_connect(operation, server);
        });
  }
  void start_connect(detail::Operation& operation, const detail::Destination& server);
  void start_connect_to_any(detail::OperationWith<Endpoint>& operation,
                            const detail::Destination& server);

  detail::Socket socket_;
  MessageOptions options_;
};

}  // namespace asio_rdma
