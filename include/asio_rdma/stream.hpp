#pragma once

#include <asio_rdma/basic_socket.hpp>
#include <asio_rdma/detail/rebound.hpp>
#include <asio_rdma/stream_options.hpp>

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
/// A failure of the connection goes to the writes at once, and to the reads after the last byte
/// that arrived.
class Stream : public BasicSocket {
 public:
  using lowest_layer_type = Stream;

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
      : BasicSocket(detail::executor_of(executor)), options_(options) {}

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
          io_, std::forward<Token>(token),
          [this](detail::Transfer& operation) { start_read_some(operation); }, buffers);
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
          io_, std::forward<Token>(token),
          [this](detail::Transfer& operation) { start_write_some(operation); }, buffers);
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
  [[nodiscard]] std::size_t available() const;
  [[nodiscard]] std::size_t available(error_code& error) const noexcept;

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

  /// A stream is its own socket, for code that was written for `beast::tcp_stream`.
  [[nodiscard]] Stream& socket() noexcept { return *this; }
  [[nodiscard]] const Stream& socket() const noexcept { return *this; }
  /// Cancels, and moves the connection out, without its expiry.
  [[nodiscard]] Stream release_socket() noexcept {
    cancel();
    expiry_ = {};
    return std::move(*this);
  }

  [[nodiscard]] lowest_layer_type& lowest_layer() noexcept { return *this; }
  [[nodiscard]] const lowest_layer_type& lowest_layer() const noexcept { return *this; }

 private:
  template <class... Results, class Token>
  auto wait_for(wait_type what, Token&& token) {
    return detail::initiate<detail::Wait, Results...>(
        io_, std::forward<Token>(token),
        [this, what](detail::Wait& operation) { start_wait(operation, what); });
  }

  [[nodiscard]] std::shared_ptr<const detail::CarrierFactory> make_factory() const final;
  void start_read_some(detail::Transfer& operation);
  void start_write_some(detail::Transfer& operation);
  void start_wait(detail::Wait& operation, wait_type what);
  error_code set_bytes_of(detail::OptionName name, asio::const_buffer value);
  error_code get_bytes_of(detail::OptionName name, asio::mutable_buffer& value) const noexcept;

  StreamOptions options_;
};

}  // namespace asio_rdma
