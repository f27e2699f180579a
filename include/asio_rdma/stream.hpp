#pragma once

#include <asio_rdma/detail/internals.hpp>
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

/// A flow-controlled stream of bytes, to use in place of a `tcp::socket`. It has no blocking calls.
///
/// It speaks librdmacm's rsocket protocol, so its peer is a `Stream` or a program that uses
/// `rsocket()`. Its buffers may be any memory: bytes are copied once at each end.
///
/// @par Cancellation
/// Total for reads and writes: no byte is lost, and the stream stays usable.
/// @par Threads
/// As for `tcp::socket`: distinct objects are safe, and one object needs a strand.
class Stream {
 public:
  using executor_type = asio::any_io_executor;
  using lowest_layer_type = Stream;
  using endpoint_type = Endpoint;
  using shutdown_type = asio::socket_base::shutdown_type;
  using clock_type = std::chrono::steady_clock;

  static constexpr shutdown_type shutdown_receive = asio::socket_base::shutdown_receive;
  static constexpr shutdown_type shutdown_send = asio::socket_base::shutdown_send;
  static constexpr shutdown_type shutdown_both = asio::socket_base::shutdown_both;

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

  /// Connects, within `connect_timeout`. After a failure or a close, it may connect again.
  /// Reads and writes that are begun meanwhile wait, and share a failure.
  ///
  /// @par Completion
  /// `void(error_code)`: the errors of `Connector::async_connect`, and `error::not_a_stream` if the
  /// server speaks something else.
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

  /// Looks the name up, and tries each address until a server accepts or rejects.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_connect(std::string_view host, std::string_view service, Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        socket_.io(), std::forward<Token>(token),
        [this, server = detail::Destination(host, service)](detail::Operation& operation) {
          start_connect(operation, server);
        });
  }

  /// Reads at least one byte, unless `buffers` is empty.
  ///
  /// @par Completion
  /// `void(error_code, std::size_t)`. After the last byte that arrived comes `eof` if the peer shut
  /// down or closed, and otherwise `connection_reset` or the failure.
  template <detail::MutableBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_read_some(const Buffers& buffers, Token&& token = {}) {
    return detail::initiate<detail::Transfer, std::size_t>(
        socket_.io(), std::forward<Token>(token),
        [this](detail::Transfer& operation) { start_read(operation); }, buffers);
  }

  /// Accepts at least one byte, unless `buffers` is empty. Accepted bytes go out by themselves.
  ///
  /// @par Completion
  /// `void(error_code, std::size_t)`, once they are copied. `broken_pipe` after this end's shutdown
  /// or the peer's close.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_write_some(const Buffers& buffers, Token&& token = {}) {
    return detail::initiate<detail::Transfer, std::size_t>(
        socket_.io(), std::forward<Token>(token),
        [this](detail::Transfer& operation) { start_write(operation); }, buffers);
  }

  /// Ends a direction. Sending: the peer reads `eof` after the accepted bytes. Receiving: reads
  /// give `eof`, and what arrives is dropped.
  void shutdown(shutdown_type what) { socket_.shutdown(what); }
  void shutdown(shutdown_type what, error_code& error) { socket_.shutdown(what, error); }

  /// Aborts pending operations, and delivers the accepted bytes in the background for at most
  /// `linger`. The context must run for that, and its `run()` waits for it.
  void close() noexcept { socket_.close(); }
  void close(error_code& error) noexcept {
    close();
    error.clear();
  }

  /// Closes, and tells whether all accepted bytes reached the peer's adapter.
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
  /// One that is not completes with `timed_out`, and the stream is closed; for a write, aborted. A
  /// direction that has an operation pending keeps its earlier time.
  void expires_after(clock_type::duration time) noexcept { socket_.expires_after(time); }
  void expires_at(clock_type::time_point time) noexcept { socket_.expires_at(time); }
  void expires_never() noexcept { expires_at(clock_type::time_point::max()); }

  /// Whether it is connecting or has connected, and has not been closed.
  [[nodiscard]] bool is_open() const noexcept { return socket_.is_open(); }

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
  [[nodiscard]] Device device() const noexcept { return socket_.device(); }
  /// Counts the bytes read and written, which are all copied, and the probes.
  [[nodiscard]] Statistics statistics() const noexcept { return socket_.statistics(); }

  /// Why the stream failed or was never made, with the figures. Empty if nothing went wrong. For
  /// people: the wording may change.
  [[nodiscard]] std::string diagnostic() const { return socket_.diagnostic(); }

 private:
  friend detail::Internals;

  void start_connect(detail::Operation& operation, const detail::Destination& server);
  void start_read(detail::Transfer& operation);
  void start_write(detail::Transfer& operation);

  detail::Socket socket_;
  StreamOptions options_;
};

}  // namespace asio_rdma
