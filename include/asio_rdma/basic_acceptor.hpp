#pragma once

#include <asio_rdma/detail/initiate.hpp>
#include <asio_rdma/detail/rebound.hpp>
#include <asio_rdma/detail/socket_options.hpp>
#include <boost/asio/socket_base.hpp>
#include <memory>
#include <optional>
#include <utility>

namespace asio_rdma {

class BasicSocket;
class Connection;
struct MessageOptions;
struct StreamOptions;

namespace detail {

class AcceptorState;
using SharedAcceptor = std::shared_ptr<AcceptorState>;

// Each kind of peer has its own. They bind and listen, or throw.
SharedAcceptor listen(const IoExecutor&, const Endpoint&, const ConnectionOptions&);
SharedAcceptor listen(const IoExecutor&, const Endpoint&, const StreamOptions&);
SharedAcceptor listen(const IoExecutor&, const Endpoint&, const MessageOptions&);

void start_accept(const SharedAcceptor&, const IoExecutor&, Operation&, Connection&, Endpoint*);
void start_accept(const SharedAcceptor&, const IoExecutor&, Operation&, BasicSocket&, Endpoint*);

}  // namespace detail

/// What every acceptor has, whatever it accepts: `tcp::acceptor`'s steps, and the queries.
///
/// An acceptor that is made without an endpoint is closed. It listens from `bind` on, since only
/// that shows whether every transport has the port free. It takes `reuse_address`, `no_delay(true)`
/// and `v6_only(false)`, which always hold, and ignores `listen`'s backlog.
///
/// @par Threads
/// As for `tcp::acceptor`: distinct objects are safe, and one object needs a strand.
class AcceptorBase : public asio::socket_base {
 public:
  using executor_type = asio::any_io_executor;
  using protocol_type = asio::ip::tcp;
  using endpoint_type = Endpoint;

  void open(const protocol_type& protocol = protocol_type::v4());
  void open(const protocol_type& protocol, error_code& error);
  void bind(const Endpoint& local);
  void bind(const Endpoint& local, error_code& error);
  void listen(int backlog = max_listen_connections);
  void listen(int backlog, error_code& error);

  template <class Option>
  void set_option(const Option& option) {
    detail::throw_error_of("set_option", [&](error_code& error) { set_option(option, error); });
  }
  template <class Option>
  void set_option(const Option& option, error_code& error) {
    error = set_bytes_of(detail::name_of_option(option), detail::bytes_of_option(option));
  }

  template <class Option>
  void get_option(Option& option) const {
    detail::throw_error_of("get_option", [&](error_code& error) { get_option(option, error); });
  }
  template <class Option>
  void get_option(Option& option, error_code& error) const {
    error = get_bytes_of(detail::name_of_option(option), detail::bytes_of_option(option));
  }

  /// Pending operations complete with `operation_aborted`. The acceptor goes on listening.
  void cancel() noexcept;
  void cancel(error_code& error) noexcept {
    cancel();
    error.clear();
  }

  /// Cancels, stops listening and rejects the clients that wait. What was handed out lives on.
  /// Assigning to an acceptor, or destroying it, calls this.
  void close() noexcept;
  void close(error_code& error) noexcept {
    close();
    error.clear();
  }

  [[nodiscard]] bool is_open() const noexcept;
  /// Why RDMA clients are not served, or success if they are on some address.
  [[nodiscard]] error_code rdma_status() const noexcept;
  [[nodiscard]] Endpoint local_endpoint() const noexcept;
  [[nodiscard]] Endpoint local_endpoint(error_code& error) const noexcept;
  [[nodiscard]] executor_type get_executor() const noexcept { return io_.executor; }

 protected:
  /// @cond
  explicit AcceptorBase(const executor_type& executor) noexcept : io_(executor) {}
  AcceptorBase(AcceptorBase&& other) noexcept
      : io_(other.io_),
        state_(std::move(other.state_)),
        unbound_(std::exchange(other.unbound_, {})) {}
  AcceptorBase& operator=(AcceptorBase&& other) noexcept;
  virtual ~AcceptorBase() { close(); }

  [[nodiscard]] virtual detail::SharedAcceptor listen_on(const Endpoint& local) const = 0;

  detail::IoExecutor io_;
  detail::SharedAcceptor state_;
  /// @endcond

 private:
  error_code set_bytes_of(detail::OptionName name, asio::const_buffer value) const noexcept;
  error_code get_bytes_of(detail::OptionName name, asio::mutable_buffer value) const noexcept;

  /// Set between `open` and `bind`.
  std::optional<protocol_type> unbound_;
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

  /// A closed acceptor, for `open`, `bind` and `listen`. Touches no device yet.
  template <detail::ExecutorOrContext Executor, std::same_as<Options> Given = Options>
  explicit BasicAcceptor(Executor&& executor,  // NOLINT(bugprone-forwarding-reference-overload)
                         const Given& options = {})
      : AcceptorBase(detail::executor_of(executor)), options_(options) {}

  /// Calls `open`.
  template <detail::ExecutorOrContext Executor, std::same_as<protocol_type> Protocol>
  BasicAcceptor(Executor&& executor, const Protocol& protocol) : BasicAcceptor(executor) {
    open(protocol);
  }

  /// As on `tcp::acceptor`. The address is reused in any case.
  template <detail::ExecutorOrContext Executor, std::same_as<bool> Flag>
  BasicAcceptor(Executor&& executor, const Endpoint& endpoint, Flag /*reuse_address*/)
      : BasicAcceptor(executor, endpoint) {}

  /// Binds and listens. Port 0 picks a free one. `options` are for the accepted peers.
  template <detail::ExecutorOrContext Executor>
  BasicAcceptor(Executor&& executor, const Endpoint& endpoint, const Options& options = {})
      : BasicAcceptor(executor, options) {
    open(endpoint.protocol());
    bind(endpoint);
  }

  /// After a failure the acceptor is closed.
  template <detail::ExecutorOrContext Executor>
  BasicAcceptor(Executor&& executor, const Endpoint& endpoint, const Options& options,
                error_code& error)
      : BasicAcceptor(executor, options) {
    open(endpoint.protocol());
    bind(endpoint, error);
    if (error) close();
  }

  template <detail::ExecutorOrContext Executor>
  BasicAcceptor(Executor&& executor, const Endpoint& endpoint, error_code& error)
      : BasicAcceptor(executor, endpoint, {}, error) {}

  /// Accepts the next client that completes its handshake. One that fails or stalls is passed over.
  /// So is an RDMA client of another protocol, which is told why in the rejection's private data.
  ///
  /// While an accept is pending, the handshakes of all waiting clients overlap, as far as the
  /// options' `backlog` allows. Their connections go to the next accepts.
  ///
  /// `peer_executor` becomes the peer's executor, and may belong to another context.
  /// @par Completion
  /// `void(error_code, Peer)`. A failure of this end, such as `error::locked_memory_limit`, rejects
  /// one client and leaves the acceptor usable; the closed peer has the `diagnostic()`. Under
  /// `prefer_rdma` no failure of RDMA is reported, since that client comes by TCP.
  /// @par Cancellation
  /// Total: a client whose handshake has begun is kept for the next accept.
  template <detail::ExecutorOrContext Executor, detail::TokenFor<Peer> Token = asio::deferred_t>
  auto async_accept(Executor&& peer_executor, Token&& token = {}) {
    return detail::initiate<detail::OperationWith<Peer>, Peer>(
        io_, std::forward<Token>(token),
        [this,
         serving = detail::executor_of(peer_executor)](detail::OperationWith<Peer>& operation) {
          operation.result = make_peer(serving);
          detail::start_accept(state_, io_, operation, operation.result, nullptr);
        });
  }

  /// The same, onto the acceptor's executor.
  template <detail::TokenFor<Peer> Token = asio::deferred_t>
  requires(!detail::AcceptArgument<Token, Peer>)  //
      auto async_accept(Token&& token = {}) {
    return async_accept(io_.executor, std::forward<Token>(token));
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

 private:
  [[nodiscard]] detail::SharedAcceptor listen_on(const Endpoint& local) const final {
    return detail::listen(io_, local, options_);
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
