#pragma once

#include <asio_rdma/basic_socket.hpp>
#include <asio_rdma/detail/connect_walk.hpp>
#include <asio_rdma/detail/rebound.hpp>
#include <asio_rdma/stream_options.hpp>

namespace asio_rdma {

namespace detail {
/// A transfer of no bytes, which completes when one that had some would.
struct Wait : Transfer {
  void (*call_handler)(Operation&, HandlerGate*) = nullptr;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
template <class Buffers>
constexpr bool is_null_buffers = std::same_as<Buffers, asio::null_buffers>;
#pragma GCC diagnostic pop
}  // namespace detail

/// A flow-controlled stream of bytes, to use in place of a `tcp::socket`.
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
  using native_handle_type = int;

  /// `other` is a `Stream` whose operations default to the token that `Executor` names.
  template <class Executor>
  struct rebind_executor {  // NOLINT(readability-identifier-naming)
    using other = std::conditional_t<std::same_as<Executor, executor_type>, Stream,
                                     detail::ReboundStream<Stream, Executor>>;
  };

  /// A closed stream without a context, to assign to or to accept into. It cannot connect.
  Stream() noexcept = default;

  /// A closed stream, to connect or to accept into, with the context's default options. Touches no
  /// device yet.
  template <detail::ExecutorOrContext Executor>
  explicit Stream(Executor&& executor)  // NOLINT(bugprone-forwarding-reference-overload)
      : BasicSocket(detail::executor_of(executor)) {
    detail::load_defaults(io_.executor, options_);
  }
  template <detail::ExecutorOrContext Executor>
  Stream(Executor&& executor, const StreamOptions& options)
      : BasicSocket(detail::executor_of(executor)), options_(options) {}

  /// Calls `open`.
  template <detail::ExecutorOrContext Executor, std::derived_from<protocol_type> Protocol>
  Stream(Executor&& executor, const Protocol& protocol) : Stream(executor) {
    open(protocol);
  }
  /// Calls `open` and `bind`.
  template <detail::ExecutorOrContext Executor, std::same_as<Endpoint> Local>
  Stream(Executor&& executor, const Local& local) : Stream(executor, local.protocol()) {
    bind(local);
  }
  /// Calls `assign`.
  template <detail::ExecutorOrContext Executor>
  Stream(Executor&& executor, const protocol_type& protocol, native_handle_type descriptor)
      : Stream(executor) {
    assign(protocol, descriptor);
  }

  /// Opens the stream, so that it can be bound before it connects. A connect opens it too, and as
  /// on TCP it then stays open if that fails.
  void open(const protocol_type& protocol = protocol_type::v4());
  error_code open(const protocol_type& protocol, error_code& error);
  /// Chooses the address and the port to connect from.
  void bind(const Endpoint& local);
  error_code bind(const Endpoint& local, error_code& error);

  using BasicSocket::async_connect;
  using BasicSocket::connect;

  /// Closes the stream, and tries each endpoint that `condition` allows, as `asio::async_connect`
  /// does. Each attempt has the whole `connect_timeout`.
  ///
  /// @par Completion
  /// `void(error_code, Endpoint)`: the last attempt's error, or `not_found` if none is left to try.
  /// @par Cancellation
  /// Terminal and partial: the server may have seen the request.
  template <detail::EndpointSequence Endpoints,
            detail::ConnectCondition<detail::IteratorOf<Endpoints>> Condition,
            class Token = asio::deferred_t>
  auto async_connect(const Endpoints& endpoints, Condition&& condition, Token&& token = {}) {
    const auto copy = std::make_shared<const Endpoints>(endpoints);
    return detail::ConnectWalk(std::begin(*copy), std::end(*copy),
                               std::forward<Condition>(condition))
        .template async_connect<Endpoint>(*this, copy, std::forward<Token>(token));
  }
  /// The same between two iterators. The handler gets the one that was reached, or `end`.
  template <detail::EndpointIterator Iterator, detail::ConnectCondition<Iterator> Condition,
            class Token = asio::deferred_t>
  auto async_connect(Iterator first, Iterator end, Condition&& condition, Token&& token = {}) {
    return detail::ConnectWalk(first, end, std::forward<Condition>(condition))
        .template async_connect<Iterator>(*this, nullptr, std::forward<Token>(token));
  }
  template <detail::EndpointIterator Iterator, class Token = asio::deferred_t>
  requires(!detail::ConnectCondition<Token, Iterator>)  //
      auto async_connect(Iterator first, Iterator end, Token&& token = {}) {
    return async_connect(first, end, detail::AnyEndpoint(), std::forward<Token>(token));
  }

  // The blocking forms of those three.
  template <detail::EndpointSequence Endpoints,
            detail::ConnectCondition<detail::IteratorOf<Endpoints>> Condition>
  Endpoint connect(const Endpoints& endpoints, Condition condition) {
    return detail::or_throw(
        "connect", [&](error_code& error) { return connect(endpoints, condition, error); });
  }
  template <detail::EndpointSequence Endpoints,
            detail::ConnectCondition<detail::IteratorOf<Endpoints>> Condition>
  Endpoint connect(const Endpoints& endpoints, Condition condition, error_code& error) {
    return detail::ConnectWalk(std::begin(endpoints), std::end(endpoints), std::move(condition))
        .template connect<Endpoint>(*this, error);
  }
  template <detail::EndpointIterator Iterator,
            detail::ConnectCondition<Iterator> Condition = detail::AnyEndpoint>
  Iterator connect(Iterator first, Iterator end, Condition condition = {}) {
    return detail::or_throw(
        "connect", [&](error_code& error) { return connect(first, end, condition, error); });
  }
  template <detail::EndpointIterator Iterator, detail::ConnectCondition<Iterator> Condition>
  Iterator connect(Iterator first, Iterator end, Condition condition, error_code& error) {
    return detail::ConnectWalk(first, end, std::move(condition))
        .template connect<Iterator>(*this, error);
  }
  template <detail::EndpointIterator Iterator>
  Iterator connect(Iterator first, Iterator end, error_code& error) {
    return connect(first, end, detail::AnyEndpoint(), error);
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
    if constexpr (detail::is_null_buffers<Buffers>) {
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
    if constexpr (detail::is_null_buffers<Buffers>) {
      return wait_for<std::size_t>(wait_write, std::forward<Token>(token));
    } else {
      return detail::initiate<detail::Transfer, std::size_t>(
          io_, std::forward<Token>(token),
          [this](detail::Transfer& operation) { start_write_some(operation); }, buffers);
    }
  }

  /// The same as `async_read_some`.
  template <detail::MutableBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  requires(!std::convertible_to<Token, message_flags>)  //
      auto async_receive(const Buffers& buffers, Token&& token = {}) {
    return async_read_some(buffers, std::forward<Token>(token));
  }
  /// The same with `message_peek` or `MSG_NOSIGNAL`. Other flags give `operation_not_supported`.
  template <detail::MutableBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_receive(const Buffers& buffers, message_flags flags, Token&& token = {}) {
    return with_flags(buffers, flags, &Stream::start_receive, std::forward<Token>(token));
  }

  /// The same as `async_write_some`.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  requires(!std::convertible_to<Token, message_flags>)  //
      auto async_send(const Buffers& buffers, Token&& token = {}) {
    return async_write_some(buffers, std::forward<Token>(token));
  }
  /// The same with `MSG_NOSIGNAL`. Other flags give `operation_not_supported`.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_send(const Buffers& buffers, message_flags flags, Token&& token = {}) {
    return with_flags(buffers, flags, &Stream::start_send, std::forward<Token>(token));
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

  // The blocking forms of those. When a write returns, the adapter or the kernel has its bytes.
  template <detail::MutableBuffers Buffers>
  std::size_t read_some(const Buffers& buffers) {
    return detail::or_throw("read_some",
                            [&](error_code& error) { return read_some(buffers, error); });
  }
  template <detail::MutableBuffers Buffers>
  std::size_t read_some(const Buffers& buffers, error_code& error) {
    return receive(buffers, 0, error);
  }
  template <detail::MutableBuffers Buffers>
  std::size_t receive(const Buffers& buffers, message_flags flags = 0) {
    return detail::or_throw("receive",
                            [&](error_code& error) { return receive(buffers, flags, error); });
  }
  template <detail::MutableBuffers Buffers>
  std::size_t receive(const Buffers& buffers, message_flags flags, error_code& error) {
    return transfer(buffers, flags, &Stream::start_receive, error);
  }
  template <detail::ConstBuffers Buffers>
  std::size_t write_some(const Buffers& buffers) {
    return detail::or_throw("write_some",
                            [&](error_code& error) { return write_some(buffers, error); });
  }
  template <detail::ConstBuffers Buffers>
  std::size_t write_some(const Buffers& buffers, error_code& error) {
    return send(buffers, 0, error);
  }
  template <detail::ConstBuffers Buffers>
  std::size_t send(const Buffers& buffers, message_flags flags = 0) {
    return detail::or_throw("send", [&](error_code& error) { return send(buffers, flags, error); });
  }
  template <detail::ConstBuffers Buffers>
  std::size_t send(const Buffers& buffers, message_flags flags, error_code& error) {
    return transfer(buffers, flags, &Stream::start_send, error);
  }
  void wait(wait_type what) {
    detail::or_throw("wait", [&](error_code& error) { return wait(what, error); });
  }
  error_code wait(wait_type what, error_code& error);

  /// How many bytes can be read without waiting.
  [[nodiscard]] std::size_t available() const;
  [[nodiscard]] std::size_t available(error_code& error) const noexcept;
  /// Never true, since there is no urgent data.
  [[nodiscard]] bool at_mark() const;
  [[nodiscard]] bool at_mark(error_code& error) const noexcept;

  /// Takes `bytes_readable` and `FIONBIO`, and on TCP all that the kernel does.
  template <class Command>
  void io_control(Command& command) {
    detail::or_throw("io_control", [&](error_code& error) { return io_control(command, error); });
  }
  template <class Command>
  error_code io_control(Command& command, error_code& error) {
    return error = control(static_cast<unsigned long>(command.name()), command.data());
  }

  /// Takes `no_delay`, `keep_alive`, `reuse_address`, `v6_only`, `linger` and the two buffer sizes
  /// at any time. Others give `no_protocol_option`, unless the stream uses TCP.
  ///
  /// `linger(true, 0)` makes `close()` abort. On RDMA the sizes bound the buffers' growth.
  template <class Option>
  void set_option(const Option& option) {
    error_code error;
    if (set_option(option, error)) throw_option_error("set_option", error);
  }
  template <class Option>
  error_code set_option(const Option& option, error_code& error) {
    const protocol_type protocol = local_endpoint().protocol();
    return error = set_bytes_of(detail::name_of_option(option, protocol),
                                detail::bytes_of_option(option, protocol));
  }

  /// Gives the kernel's value on TCP, and otherwise what was set, or `StreamOptions`' value.
  template <class Option>
  void get_option(Option& option) const {
    error_code error;
    if (get_option(option, error)) throw_option_error("get_option", error);
  }
  template <class Option>
  error_code get_option(Option& option, error_code& error) const {
    const protocol_type protocol = local_endpoint().protocol();
    asio::mutable_buffer value = detail::bytes_of_option(option, protocol);
    error = get_bytes_of(detail::name_of_option(option, protocol), value);
    if (!error) option.resize(protocol, value.size());
    return error;
  }

  /// The kernel's socket on TCP, and -1 on RDMA.
  [[nodiscard]] native_handle_type native_handle() const noexcept;
  /// Takes over a TCP socket. If that is connected, the stream uses TCP whatever its policy.
  void assign(const protocol_type& protocol, native_handle_type descriptor);
  error_code assign(const protocol_type& protocol, native_handle_type descriptor,
                    error_code& error);
  /// Cancels, and gives the TCP socket away. On RDMA it gives `operation_not_supported`.
  native_handle_type release();
  native_handle_type release(error_code& error);

  /// The kernel's socket is always in non-blocking mode, so `false` gives `invalid_argument`.
  [[nodiscard]] bool native_non_blocking() const noexcept { return is_open(); }
  void native_non_blocking(bool is_on) {
    detail::or_throw("native_non_blocking",
                     [&](error_code& error) { return native_non_blocking(is_on, error); });
  }
  error_code native_non_blocking(bool is_on, error_code& error) const noexcept;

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

  using Start = void (Stream::*)(detail::Transfer&);

  template <class Buffers, class Token>
  auto with_flags(const Buffers& buffers, message_flags flags, Start start, Token&& token) {
    if constexpr (detail::is_null_buffers<Buffers>) {
      return wait_for<std::size_t>(wait_type_of(start), std::forward<Token>(token));
    } else {
      const auto start_with_flags = [this, flags, start](detail::Transfer& operation) {
        operation.flags = flags;
        (this->*start)(operation);
      };
      return detail::initiate<detail::Transfer, std::size_t>(io_, std::forward<Token>(token),
                                                             start_with_flags, buffers);
    }
  }

  template <class Buffers>
  std::size_t transfer(const Buffers& buffers, message_flags flags, Start start,
                       error_code& error) {
    if constexpr (detail::is_null_buffers<Buffers>) {
      wait(wait_type_of(start), error);
      return 0;
    } else {
      detail::BlockingTransfer operation(buffers);
      operation.flags = flags;
      (this->*start)(operation);
      error = await(operation);
      return operation.result;
    }
  }

  static wait_type wait_type_of(Start start) noexcept {
    return start == &Stream::start_receive ? wait_read : wait_write;
  }
  [[noreturn]] static void throw_option_error(const char* call, error_code error);

  [[nodiscard]] bool opens_at_connect() const noexcept final { return true; }
  [[nodiscard]] std::shared_ptr<const detail::CarrierFactory> make_factory() const final;
  void start_read_some(detail::Transfer& operation);
  void start_write_some(detail::Transfer& operation);
  // These two check the flags first.
  void start_receive(detail::Transfer& operation);
  void start_send(detail::Transfer& operation);
  void start_wait(detail::Wait& operation, wait_type what);
  error_code control(unsigned long request, void* data);
  error_code set_bytes_of(detail::OptionName name, asio::const_buffer value);
  error_code get_bytes_of(detail::OptionName name, asio::mutable_buffer& value) const noexcept;

  StreamOptions options_;
};

}  // namespace asio_rdma
