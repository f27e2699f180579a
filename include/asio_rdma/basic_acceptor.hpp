#pragma once

#include <asio_rdma/default_options.hpp>
#include <asio_rdma/detail/blocking.hpp>
#include <asio_rdma/detail/rebound.hpp>
#include <asio_rdma/detail/socket_options.hpp>
#include <asio_rdma/statistics.hpp>
#include <memory>
#include <utility>

namespace asio_rdma {

class BasicSocket;
class Connection;

namespace detail {

class AcceptorState;
using SharedAcceptor = std::shared_ptr<AcceptorState>;

// Each kind of peer has its own.
SharedAcceptor open_acceptor(const IoExecutor&, const asio::ip::tcp&, const ConnectionOptions&);
SharedAcceptor open_acceptor(const IoExecutor&, const asio::ip::tcp&, const StreamOptions&);
SharedAcceptor open_acceptor(const IoExecutor&, const asio::ip::tcp&, const MessageOptions&);

void start_accept(const SharedAcceptor&, const IoExecutor&, Operation&, Connection&, Endpoint*);
void start_accept(const SharedAcceptor&, const IoExecutor&, Operation&, BasicSocket&, Endpoint*);

template <class T>
concept AcceptOutput = std::same_as<T, Endpoint> || std::same_as<T, error_code>;

}  // namespace detail

/// What every acceptor has, whatever it accepts: `tcp::acceptor`'s steps, and the queries.
///
/// An acceptor that is made without an endpoint is closed. It listens from `bind` on, since only
/// that shows whether every transport has the port free. A socket's acceptor completes
/// handshakes from then on, as TCP's does, whenever its context runs or a blocking call waits.
///
/// @par Threads
/// As for `tcp::acceptor`: distinct objects are safe, and one object needs a strand.
class AcceptorBase : public asio::socket_base {
 public:
  using executor_type = asio::any_io_executor;
  using protocol_type = asio::ip::tcp;
  using endpoint_type = Endpoint;

  using native_handle_type = int;

  void open(const protocol_type& protocol = protocol_type::v4());
  error_code open(const protocol_type& protocol, error_code& error);
  void bind(const Endpoint& local);
  error_code bind(const Endpoint& local, error_code& error);
  /// `backlog` bounds the connected clients that wait for an accept, as the options' does.
  void listen(int backlog = max_listen_connections);
  error_code listen(int backlog, error_code& error);

  /// Takes `reuse_address` and `v6_only`. A socket's acceptor also passes `no_delay`, `keep_alive`,
  /// `linger` and the buffer sizes on, and under `tcp_only` takes every option that the kernel
  /// does. What RDMA cannot honour gives `error::option_needs_tcp`.
  template <class Option>
  void set_option(const Option& option) {
    detail::or_throw("set_option", [&](error_code& error) { return set_option(option, error); });
  }
  template <class Option>
  error_code set_option(const Option& option, error_code& error) {
    const protocol_type protocol = local_endpoint().protocol();
    return error = set_bytes_of(detail::name_of_option(option, protocol),
                                detail::bytes_of_option(option, protocol));
  }

  template <class Option>
  void get_option(Option& option) const {
    detail::or_throw("get_option", [&](error_code& error) { return get_option(option, error); });
  }
  template <class Option>
  error_code get_option(Option& option, error_code& error) const {
    const protocol_type protocol = local_endpoint().protocol();
    asio::mutable_buffer value = detail::bytes_of_option(option, protocol);
    error = get_bytes_of(detail::name_of_option(option, protocol), value);
    if (!error) option.resize(protocol, value.size());
    return error;
  }

  /// In this mode `accept` and `wait` give `would_block` if no client is ready.
  [[nodiscard]] bool non_blocking() const noexcept { return is_non_blocking_ && is_open(); }
  void non_blocking(bool is_on) {
    detail::or_throw("non_blocking", [&](error_code& error) { return non_blocking(is_on, error); });
  }
  error_code non_blocking(bool is_on, error_code& error) noexcept;

  /// Waits until an accept would complete at once.
  ///
  /// @par Completion
  /// `void(error_code)`. `operation_not_supported` unless `what` is `wait_read`.
  /// @par Cancellation
  /// Total.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_wait(wait_type what, Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        io_, std::forward<Token>(token),
        [this, what](detail::Operation& operation) { start_wait(operation, what); });
  }
  void wait(wait_type what) {
    detail::or_throw("wait", [&](error_code& error) { return wait(what, error); });
  }
  error_code wait(wait_type what, error_code& error);

  /// The TCP socket, or -1 on RDMA alone.
  [[nodiscard]] native_handle_type native_handle() const noexcept;
  /// Takes over a TCP socket. If that is bound, the acceptor serves TCP alone.
  void assign(const protocol_type& protocol, native_handle_type descriptor);
  error_code assign(const protocol_type& protocol, native_handle_type descriptor,
                    error_code& error);
  /// Cancels, and gives the TCP socket away. `operation_not_supported` unless TCP alone is served.
  native_handle_type release();
  native_handle_type release(error_code& error);

  /// Pending operations complete with `operation_aborted`. The acceptor goes on listening.
  void cancel() noexcept;
  error_code cancel(error_code& error) noexcept {
    cancel();
    return error = is_open() ? error_code() : asio::error::bad_descriptor;
  }

  /// Cancels, stops listening and rejects the clients that wait. What was handed out lives on.
  /// Assigning to an acceptor, or destroying it, calls this.
  void close() noexcept;
  error_code close(error_code& error) noexcept {
    close();
    return error = {};
  }

  [[nodiscard]] bool is_open() const noexcept;
  /// Why RDMA clients are not served, or success if they are on some address.
  [[nodiscard]] error_code rdma_status() const noexcept;
  /// Of the clients of its accepts, and not of those that `async_next_request` has given out.
  [[nodiscard]] AcceptorStatistics statistics() const noexcept;
  [[nodiscard]] Endpoint local_endpoint() const noexcept;
  [[nodiscard]] Endpoint local_endpoint(error_code& error) const noexcept;
  [[nodiscard]] executor_type get_executor() const noexcept { return io_.executor; }

 protected:
  /// @cond
  explicit AcceptorBase(const executor_type& executor) noexcept : io_(executor) {}
  AcceptorBase(AcceptorBase&& other) noexcept = default;
  AcceptorBase& operator=(AcceptorBase&& other) noexcept;
  virtual ~AcceptorBase() { close(); }

  [[nodiscard]] virtual detail::SharedAcceptor make_state(const protocol_type& protocol) const = 0;
  /// Waits for an operation that has been started without a handler, and gives its error.
  error_code await(detail::Operation& operation);

  detail::IoExecutor io_;
  detail::SharedAcceptor state_;
  /// @endcond

 private:
  void require_open(const char* call) const;
  void start_wait(detail::Operation& operation, wait_type what);
  error_code set_bytes_of(detail::OptionName name, asio::const_buffer value);
  error_code get_bytes_of(detail::OptionName name, asio::mutable_buffer& value) const noexcept;

  bool is_non_blocking_ = false;
};

/// An acceptor of a `Peer`, which gets `Options`. `Derived` is the acceptor's own type.
///
/// Bound to a wildcard address it listens on every device, and `::` takes IPv4 clients too. Bound
/// to a loopback address it is like `::`, but rejects clients from other hosts: a filter on their
/// address and path, not authentication.
///
/// Bound to one address it follows that address to another device or interface, as in a bond's
/// fail-over. If the address stays away, the pending operations fail once, with
/// `error::address_not_rdma`. The acceptor stays open, and listens again when the address is back.
template <class Derived, class Peer, class Options>
class BasicAcceptor : public AcceptorBase {
 public:
  /// `other` is an acceptor whose accepts default to the token that `Executor` names.
  template <class Executor>
  struct rebind_executor {  // NOLINT(readability-identifier-naming)
    using other = std::conditional_t<std::same_as<Executor, executor_type>, Derived,
                                     detail::ReboundAcceptor<Derived, Peer, Executor>>;
  };

  /// A closed acceptor, for `open`, `bind` and `listen`. Touches no device yet. `options` are for
  /// the accepted peers; without them the context's defaults hold.
  template <detail::ExecutorOrContext Executor>
  explicit BasicAcceptor(Executor&& executor)  // NOLINT(bugprone-forwarding-reference-overload)
      : AcceptorBase(detail::executor_of(executor)) {
    detail::load_defaults(io_.executor, options_);
  }
  template <detail::ExecutorOrContext Executor, std::same_as<Options> Given = Options>
  BasicAcceptor(Executor&& executor, const Given& options)
      : AcceptorBase(detail::executor_of(executor)), options_(options) {}

  /// Calls `open`.
  template <detail::ExecutorOrContext Executor, std::derived_from<protocol_type> Protocol>
  BasicAcceptor(Executor&& executor, const Protocol& protocol) : BasicAcceptor(executor) {
    open(protocol);
  }
  /// Calls `assign`.
  template <detail::ExecutorOrContext Executor, std::derived_from<protocol_type> Protocol>
  BasicAcceptor(Executor&& executor, const Protocol& protocol, int descriptor)
      : BasicAcceptor(executor) {
    assign(protocol, descriptor);
  }

  /// Binds and listens. Port 0 picks a free one.
  template <detail::ExecutorOrContext Executor>
  BasicAcceptor(Executor&& executor, const Endpoint& endpoint) : BasicAcceptor(executor) {
    open(endpoint.protocol());
    bind(endpoint);
  }
  template <detail::ExecutorOrContext Executor>
  BasicAcceptor(Executor&& executor, const Endpoint& endpoint, const Options& options)
      : BasicAcceptor(executor, options) {
    open(endpoint.protocol());
    bind(endpoint);
  }
  template <detail::ExecutorOrContext Executor, std::same_as<bool> Flag>
  BasicAcceptor(Executor&& executor, const Endpoint& endpoint, Flag reuses_address)
      : BasicAcceptor(executor, endpoint.protocol()) {
    set_option(reuse_address(reuses_address));
    bind(endpoint);
  }

  /// After a failure the acceptor is closed.
  template <detail::ExecutorOrContext Executor>
  BasicAcceptor(Executor&& executor, const Endpoint& endpoint, const Options& options,
                error_code& error)
      : BasicAcceptor(executor, options) {
    if (open(endpoint.protocol(), error) || bind(endpoint, error)) close();
  }
  template <detail::ExecutorOrContext Executor>
  BasicAcceptor(Executor&& executor, const Endpoint& endpoint, error_code& error)
      : BasicAcceptor(executor) {
    if (open(endpoint.protocol(), error) || bind(endpoint, error)) close();
  }

  /// Accepts the next client that completes its handshake. One that fails or stalls is passed over.
  /// So is an RDMA client of another protocol, which is told why in the rejection's private data.
  ///
  /// The handshakes of all waiting clients overlap, as far as the options' `backlog` allows. Their
  /// connections go to the next accepts. An `Acceptor` begins one only while an accept is pending.
  ///
  /// `peer_executor` becomes the peer's executor, and may belong to another context.
  /// @par Completion
  /// `void(error_code, Peer)`. A failure of this end, such as `error::locked_memory_limit`, rejects
  /// one client and leaves the acceptor usable; the closed peer has the `diagnostic()`. Under
  /// `prefer_rdma` no failure of RDMA is reported, since that client comes by TCP.
  /// @par Cancellation
  /// Total: a client whose handshake has begun is kept for the next accept.
  template <detail::ExecutorOrContext Executor, detail::TokenFor<Peer> Token = asio::deferred_t>
  requires(!detail::AcceptArgument<Token, Peer>)  //
      auto async_accept(Executor&& peer_executor, Token&& token = {}) {
    return accept_new(detail::executor_of(peer_executor), nullptr, std::forward<Token>(token));
  }

  /// The same, onto the acceptor's executor.
  template <detail::TokenFor<Peer> Token = asio::deferred_t>
  requires(!detail::AcceptArgument<Token, Peer>)  //
      auto async_accept(Token&& token = {}) {
    return accept_new(io_.executor, nullptr, std::forward<Token>(token));
  }

  /// The same two, and `remote` gets the client's address. It must outlive the operation.
  template <detail::ExecutorOrContext Executor, detail::TokenFor<Peer> Token = asio::deferred_t>
  auto async_accept(Executor&& peer_executor, Endpoint& remote, Token&& token = {}) {
    return accept_new(detail::executor_of(peer_executor), &remote, std::forward<Token>(token));
  }
  template <detail::TokenFor<Peer> Token = asio::deferred_t>
  auto async_accept(Endpoint& remote, Token&& token = {}) {
    return accept_new(io_.executor, &remote, std::forward<Token>(token));
  }

  /// Accepts into `peer`, which must be closed and outlive the operation. `peer` keeps its
  /// executor, if it has one, but the acceptor's options apply.
  ///
  /// @par Completion
  /// `void(error_code)`. The errors of the forms above, and `already_open` if `peer` is open.
  /// @par Cancellation
  /// Total.
  template <detail::TokenFor<> Token = asio::deferred_t>
  requires(!detail::AcceptArgument<Token, Peer>)  //
      auto async_accept(Peer& peer, Token&& token = {}) {
    return accept_into(peer, nullptr, std::forward<Token>(token));
  }

  /// The same, and `remote` gets the client's address. `remote` too must outlive the operation.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_accept(Peer& peer, Endpoint& remote, Token&& token = {}) {
    return accept_into(peer, &remote, std::forward<Token>(token));
  }

  // The blocking forms of all those.
  void accept(Peer& peer) {
    detail::or_throw("accept", [&](error_code& error) { return accept(peer, error); });
  }
  error_code accept(Peer& peer, error_code& error) {
    return error = accept_blocking(peer, nullptr);
  }
  void accept(Peer& peer, Endpoint& remote) {
    detail::or_throw("accept", [&](error_code& error) { return accept(peer, remote, error); });
  }
  error_code accept(Peer& peer, Endpoint& remote, error_code& error) {
    return error = accept_blocking(peer, &remote);
  }
  /// `rest` is perhaps an `Endpoint&` for the client's address, and then perhaps an `error_code&`.
  template <detail::ExecutorOrContext Executor, detail::AcceptOutput... Rest>
  Peer accept(Executor&& peer_executor, Rest&... rest) {
    Peer peer = make_peer(detail::executor_of(peer_executor));
    accept(peer, rest...);
    return peer;
  }
  template <detail::AcceptOutput... Rest>
  Peer accept(Rest&... rest) {
    return accept(io_.executor, rest...);
  }

 private:
  [[nodiscard]] detail::SharedAcceptor make_state(const protocol_type& protocol) const final {
    return detail::open_acceptor(io_, protocol, options_);
  }

  error_code accept_blocking(Peer& peer, Endpoint* remote) {
    detail::Operation operation;
    detail::start_accept(state_, io_, operation, peer, remote);
    return await(operation);
  }

  template <class Token>
  auto accept_new(executor_type serving, Endpoint* remote, Token&& token) {
    return detail::initiate<detail::OperationWith<Peer>, Peer>(
        io_, std::forward<Token>(token),
        [this, serving = std::move(serving), remote](detail::OperationWith<Peer>& operation) {
          operation.result = make_peer(serving);
          detail::start_accept(state_, io_, operation, operation.result, remote);
        });
  }

  [[nodiscard]] Peer make_peer(const executor_type& executor) const noexcept {
    if constexpr (std::same_as<Options, ConnectionOptions>) {
      return Peer(executor);
    } else {
      return Peer(executor, options_);
    }
  }

  template <class Token>
  auto accept_into(Peer& peer, Endpoint* remote, Token&& token) {
    return detail::initiate<detail::Operation>(
        io_, std::forward<Token>(token), [this, &peer, remote](detail::Operation& operation) {
          detail::start_accept(state_, io_, operation, peer, remote);
        });
  }

  Options options_;
};

}  // namespace asio_rdma
