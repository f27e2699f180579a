#pragma once

#include <asio_rdma/detail/internals.hpp>
#include <asio_rdma/detail/rebound.hpp>
#include <asio_rdma/detail/socket.hpp>
#include <asio_rdma/device.hpp>
#include <asio_rdma/endpoint.hpp>
#include <asio_rdma/stream_options.hpp>
#include <boost/asio/socket_base.hpp>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>

namespace asio_rdma {

namespace detail {
/// A transfer of no bytes, which completes when one that had some would.
struct Wait : Transfer {
  void (*call_handler)(Operation&, HandlerGate*) = nullptr;
};
}  // namespace detail

/// A flow-controlled stream of bytes, to use in place of a `tcp::socket`. It has no blocking calls.
///
/// It speaks librdmacm's rsocket protocol, so its peer is a `Stream` or a program that uses
/// `rsocket()`. Its buffers may be any memory: bytes are copied once at each end. With
/// `StreamOptions::fallback` it can use plain TCP instead, and its peer is then any TCP program.
///
/// @par Errors
/// An operation on a closed stream gives `bad_descriptor`, and one that passes its expiry
/// `timed_out`. A failure of the connection goes to the writes at once, and to the reads after the
/// last byte that arrived.
/// @par Threads
/// As for `tcp::socket`: distinct objects are safe, and one object needs a strand.
class Stream : public asio::socket_base {
 public:
  using executor_type = asio::any_io_executor;
  using lowest_layer_type = Stream;
  using endpoint_type = Endpoint;
  using protocol_type = asio::ip::tcp;
  using clock_type = std::chrono::steady_clock;

  /// `other` is a `Stream` whose operations default to the token that `Executor` names.
  template <class Executor>
  struct rebind_executor {  // NOLINT(readability-identifier-naming)
    using other = std::conditional_t<std::same_as<Executor, executor_type>, Stream,
                                     detail::ReboundStream<Stream, Executor>>;
  };

  /// A closed stream without a context, to assign to or to accept into. It cannot connect.
  Stream() noexcept = default;

  /// A closed stream, to connect or to accept into. Touches no device yet.
  template <detail::ExecutorOrContext Executor>
  explicit Stream(Executor&& executor,  // NOLINT(bugprone-forwarding-reference-overload)
                  const StreamOptions& options = {})
      : socket_(detail::executor_of(executor)), options_(options) {}

  /// Pending operations go with the move. `other` is left closed, with its executor.
  Stream(Stream&& other) noexcept = default;

  /// Closes this stream first.
  Stream& operator=(Stream&& other) noexcept = default;

  /// Calls `close()`.
  ~Stream() = default;

  /// Makes later connects start from `address`, as `Connector::set_source_address` does.
  void set_source_address(const asio::ip::address& address) noexcept {
    socket_.set_source_address(address);
  }

  /// Connects to `server`, within `connect_timeout`. Reads and writes that are begun meanwhile
  /// wait, and get its error if it fails. After a failure or a close, the stream may connect again.
  ///
  /// @par Completion
  /// `void(error_code)`: the errors of `Connector::async_connect`, and `error::not_a_stream` if the
  /// server speaks something else. Where TCP was tried too, the error is TCP's.
  /// `already_connected` or `already_started` if the stream is open.
  /// @par Cancellation
  /// Terminal and partial: the server may have seen the request.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_connect(const Endpoint& server, Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        socket_.io(), std::forward<Token>(token),
        [this, server = detail::Destination(server)](detail::Operation& operation) {
          start_connect(operation, server);
        });
  }

  /// The same by name: looks `host` and `service` up, and tries each address until a server accepts
  /// or rejects.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_connect(std::string_view host, std::string_view service, Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        socket_.io(), std::forward<Token>(token),
        [this, server = detail::Destination(host, service)](detail::Operation& operation) {
          start_connect(operation, server);
        });
  }

  /// Closes the stream, and tries each of `endpoints`, such as a resolver's results.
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

  /// Reads at least one byte into `buffers`, unless they are empty.
  ///
  /// @par Completion
  /// `void(error_code, std::size_t)`. `buffers` must stay valid until then. After the last byte
  /// that arrived comes `eof` if the peer shut down or closed, and otherwise `connection_reset` or
  /// the failure.
  /// @par Cancellation
  /// Total: no byte is lost, and the stream stays usable.
  template <detail::MutableBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_read_some(const Buffers& buffers, Token&& token = {}) {
    if constexpr (std::same_as<Buffers, asio::null_buffers>) {
      return wait_for<std::size_t>(wait_read, std::forward<Token>(token));
    } else {
      return detail::initiate<detail::Transfer, std::size_t>(
          socket_.io(), std::forward<Token>(token),
          [this](detail::Transfer& operation) { start_read(operation); }, buffers);
    }
  }

  /// Accepts at least one byte of `buffers`, unless they are empty, and no more than the peer has
  /// room for. Accepted bytes go out by themselves.
  ///
  /// @par Completion
  /// `void(error_code, std::size_t)`, once the bytes are copied. `broken_pipe` after this end's
  /// shutdown or the peer's close.
  /// @par Cancellation
  /// Total: no byte is lost, and the stream stays usable.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_write_some(const Buffers& buffers, Token&& token = {}) {
    if constexpr (std::same_as<Buffers, asio::null_buffers>) {
      return wait_for<std::size_t>(wait_write, std::forward<Token>(token));
    } else {
      return detail::initiate<detail::Transfer, std::size_t>(
          socket_.io(), std::forward<Token>(token),
          [this](detail::Transfer& operation) { start_write(operation); }, buffers);
    }
  }

  /// The same as `async_read_some`.
  template <detail::MutableBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_receive(const Buffers& buffers, Token&& token = {}) {
    return async_read_some(buffers, std::forward<Token>(token));
  }

  /// The same as `async_write_some`.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_send(const Buffers& buffers, Token&& token = {}) {
    return async_write_some(buffers, std::forward<Token>(token));
  }

  /// Waits until a read (`wait_read`) or a write (`wait_write`) would complete at once. The wait
  /// takes its turn among the operations of its direction, and has their expiry.
  ///
  /// @par Completion
  /// `void(error_code)`. Success also at the peer's end, which the next read or write reports.
  /// `operation_not_supported` for `wait_error`.
  /// @par Cancellation
  /// Total.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_wait(wait_type what, Token&& token = {}) {
    return wait_for<>(what, std::forward<Token>(token));
  }

  /// How many bytes one read would get at once, at least.
  [[nodiscard]] std::size_t available() const {
    std::size_t bytes = 0;
    detail::throw_error_of("available", [&](error_code& error) { bytes = available(error); });
    return bytes;
  }
  [[nodiscard]] std::size_t available(error_code& error) const noexcept {
    return socket_.available(error);
  }

  /// Takes `no_delay`, `keep_alive`, `reuse_address`, `linger` and the two buffer sizes at any
  /// time. Others give `no_protocol_option`, unless the stream is connected by TCP.
  ///
  /// `linger(true, 0)` makes `close()` abort. On RDMA, `keep_alive` and the sizes count from the
  /// next connect on, and the rest have no effect.
  template <class Option>
  void set_option(const Option& option) {
    detail::throw_error_of("set_option", [&](error_code& error) { set_option(option, error); });
  }
  template <class Option>
  void set_option(const Option& option, error_code& error) {
    error = set_bytes_of(detail::name_of_option(option), detail::bytes_of_option(option));
  }

  /// Gives the kernel's value on TCP, and otherwise what was set, or `StreamOptions`' value.
  template <class Option>
  void get_option(Option& option) const {
    detail::throw_error_of("get_option", [&](error_code& error) { get_option(option, error); });
  }
  template <class Option>
  void get_option(Option& option, error_code& error) const {
    asio::mutable_buffer value = detail::bytes_of_option(option);
    error = get_bytes_of(detail::name_of_option(option), value);
    if (!error) option.resize(protocol_type::v4(), value.size());
  }

  /// Ends a direction. Sending: the peer reads `eof` after the accepted bytes. Receiving: reads
  /// give `eof`, and what arrives is dropped.
  void shutdown(shutdown_type what) { socket_.shutdown(what); }
  void shutdown(shutdown_type what, error_code& error) { socket_.shutdown(what, error); }

  /// Aborts pending operations, and delivers the accepted bytes. `run()`, the end of the context
  /// and `exit` wait until the network has taken them.
  void close() noexcept { socket_.close(); }
  void close(error_code& error) noexcept {
    close();
    error.clear();
  }

  /// Closes, and tells whether all accepted bytes reached the peer's adapter, or on TCP its kernel.
  ///
  /// @par Completion
  /// `void(error_code)`. `broken_pipe` if the peer closed before it took them, `timed_out` after
  /// `linger` or the expiry.
  /// @par Cancellation
  /// Terminal and partial: the stream is closed, and delivery goes on in the background.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_close(Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        socket_.io(), std::forward<Token>(token),
        [this](detail::Operation& operation) { socket_.start_close(operation); });
  }

  /// Closes at once, and drops what has not been delivered. The peer reads `connection_reset`.
  void abort() noexcept { socket_.abort(); }

  /// Pending operations complete with `operation_aborted`. Accepted bytes still go out.
  void cancel() noexcept { socket_.cancel(); }
  void cancel(error_code& error) noexcept {
    cancel();
    error.clear();
  }

  /// Sets a time by which later operations must be complete, as on `beast::tcp_stream`.
  ///
  /// A late operation completes with `timed_out`. A late read closes the stream, and a late write
  /// aborts it. A direction that has an operation pending keeps its earlier time.
  void expires_after(clock_type::duration time) noexcept { socket_.expires_after(time); }
  void expires_at(clock_type::time_point time) noexcept { socket_.expires_at(time); }
  void expires_never() noexcept { expires_at(clock_type::time_point::max()); }

  /// Whether it is connecting or has connected, and has not been closed.
  [[nodiscard]] bool is_open() const noexcept { return socket_.is_open(); }

  /// Whether the stream's last connect or accept gave it RDMA.
  [[nodiscard]] bool uses_rdma() const noexcept { return socket_.uses_rdma(); }
  /// Why the stream uses TCP. Success if it does not.
  [[nodiscard]] error_code fallback_reason() const noexcept { return socket_.fallback_reason(); }

  /// A stream is its own socket, for code that was written for `beast::tcp_stream`.
  [[nodiscard]] Stream& socket() noexcept { return *this; }
  [[nodiscard]] const Stream& socket() const noexcept { return *this; }
  /// Cancels, and moves the connection out, without its expiry.
  [[nodiscard]] Stream release_socket() noexcept {
    cancel();
    socket_.forget_expiry();
    return std::move(*this);
  }

  [[nodiscard]] executor_type get_executor() const noexcept { return socket_.io().executor; }
  [[nodiscard]] lowest_layer_type& lowest_layer() noexcept { return *this; }
  [[nodiscard]] const lowest_layer_type& lowest_layer() const noexcept { return *this; }

  // These keep their values after the stream has ended. One that never connected gives empty ones,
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
  /// Empty on TCP.
  [[nodiscard]] Device device() const noexcept { return socket_.device(); }
  /// Counts the bytes read and written, which are all copied, and the probes.
  [[nodiscard]] Statistics statistics() const noexcept { return socket_.statistics(); }

  /// Why the stream failed or was never made, with the figures. Empty if nothing went wrong. For
  /// people: the wording may change.
  [[nodiscard]] std::string diagnostic() const { return socket_.diagnostic(); }

 private:
  friend detail::Internals;

  template <class... Results, class Token>
  auto wait_for(wait_type what, Token&& token) {
    return detail::initiate<detail::Wait, Results...>(
        socket_.io(), std::forward<Token>(token),
        [this, what](detail::Wait& operation) { start_wait(operation, what); });
  }

  void start_connect(detail::Operation& operation, const detail::Destination& server);
  void start_read(detail::Transfer& operation);
  void start_write(detail::Transfer& operation);
  void start_connect_to_any(detail::OperationWith<Endpoint>& operation,
                            const detail::Destination& server);
  void start_wait(detail::Wait& operation, wait_type what);
  error_code set_bytes_of(detail::OptionName name, asio::const_buffer value);
  error_code get_bytes_of(detail::OptionName name, asio::mutable_buffer& value) const noexcept;

  detail::Socket socket_;
  StreamOptions options_;
};

}  // namespace asio_rdma
