#include "socket/socket_acceptor.hpp"

#include <asio_rdma/basic_socket.hpp>

#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "internals.hpp"
#include "socket/fallback.hpp"
#include "socket/socket_state.hpp"

namespace asio_rdma::detail {
namespace {

// The port that TCP picks may be taken in rdma_cm.
constexpr int attempts_at_a_shared_port = 8;

constexpr OptionName reuse_address_option{SOL_SOCKET, SO_REUSEADDR};

}  // namespace

/// The TCP clients of an acceptor. They wait in the kernel's backlog.
class SocketAcceptor::TcpListener final : public ClientSource {
 public:
  explicit TcpListener(SocketAcceptor& acceptor)
      : acceptor_(acceptor), watch_(acceptor, acceptor.tcp_.descriptor()) {}

  void advance(const Demand& /*demand*/) override { watch_.want(!watch_.is_readable()); }

  bool has_client() override { return watch_.is_readable() = acceptor_.tcp_.is_readable(); }

  std::shared_ptr<Engine> engine_of_next(const std::shared_ptr<Engine>& wanted) override {
    return watch_.is_readable() ? wanted : nullptr;
  }

  std::optional<SetupResult> take_client(const std::shared_ptr<Engine>& wanted) override {
    SetupResult result{.engine = wanted};
    TcpSocket client;
    result.failure = failure_of([&] { client = acceptor_.tcp_.accept(result.info.remote); });
    watch_.is_readable() = result.failure || client;
    if (!watch_.is_readable()) return std::nullopt;
    result.info.local = client.local_endpoint();
    result.tcp = client.release();
    result.fallback_reason = acceptor_.rdma_status();
    if (!result.fallback_reason) {
      const bool was_refused = acceptor_.listening_.refused.take(result.info.remote.address());
      result.fallback_reason = was_refused ? error::server_full : error::peer_chose_tcp;
    }
    return result;
  }

 private:
  SocketAcceptor& acceptor_;
  Watch watch_;
};

// A policy that is misspelt is for `bind` to report.
SocketAcceptor::SocketAcceptor(const IoExecutor& io, const asio::ip::tcp& protocol,
                               std::shared_ptr<const CarrierFactory> factory)
    : AcceptorState(io, protocol, {.options = factory->settings().connection, .protocol = factory}),
      factory_(std::move(factory)),
      fallback_(factory_->settings().fallback) {
  failure_of([this] { fallback_.policy = policy_in_force(fallback_); });
  if (fallback_.policy != TransportPolicy::rdma_only) open_tcp_socket();
}

void SocketAcceptor::open_tcp_socket() {
  tcp_ = TcpSocket(local_.protocol());
  tcp_.set_number(SOL_SOCKET, SO_REUSEADDR, 1);
  if (local_.address().is_v6()) tcp_.set_number(IPPROTO_IPV6, IPV6_V6ONLY, 0);
  tcp_.set_options(options_);
}

void SocketAcceptor::bind(const Endpoint& local) {
  fallback_.policy = policy_in_force(factory_->settings().fallback);
  if (fallback_.policy == TransportPolicy::rdma_only) {
    tcp_ = {};
    return AcceptorState::bind(local);
  }

  const Endpoint wanted(unmapped(local.address()), local.port());
  std::optional<RdmaListeners::Survey> survey;
  if (fallback_.policy == TransportPolicy::prefer_rdma) {
    validate(listening_.plan.options, PrivateData::max_accept_size);
    if (fallback_.iwarp_port != 0 && fallback_.iwarp_port == wanted.port()) {
      throw Failure(error::iwarp_needs_port, "iwarp_port is the TCP port, " + to_string(wanted));
    }
    if (!wanted.address().is_loopback()) {
      survey = RdmaListeners::survey(wanted.address(), listening_.is_v6_only);
    }
  }

  const Lock held = lock();
  if (std::exchange(local_, {wanted.protocol(), 0}).protocol() != wanted.protocol() || !tcp_) {
    open_tcp_socket();
  }
  for (int attempt = 1;; ++attempt) {
    const auto failure = failure_of([&] { listen_on_both(wanted, survey); });
    if (!failure) return;
    // A socket can be bound only once.
    if (tcp_.local_endpoint().port() != 0) open_tcp_socket();
    const bool try_another = wanted.port() == 0 && failure->code() == asio::error::address_in_use;
    if (!try_another || attempt == attempts_at_a_shared_port) throw Failure(*failure);
  }
}

// TCP listens last, so that no early client is pushed to it.
void SocketAcceptor::listen_on_both(const Endpoint& wanted,
                                    const std::optional<RdmaListeners::Survey>& survey) {
  tcp_.bind(wanted);
  const Endpoint local(wanted.address(), tcp_.local_endpoint().port());
  Sources sources;
  const RdmaListeners* rdma = nullptr;
  if (survey) {
    if (local.port() == fallback_.iwarp_port) {
      throw Failure(asio::error::address_in_use, "iwarp_port");
    }
    auto listeners =
        std::make_unique<RdmaListeners>(*this, local, listening_, fallback_.iwarp_port, *survey);
    rdma = listeners.get();
    sources.push_back(std::move(listeners));
  }
  tcp_.listen(SOMAXCONN);
  start_with_tcp(local, std::move(sources), rdma);
}

void SocketAcceptor::start_with_tcp(const Endpoint& local, Sources sources,
                                    const RdmaListeners* rdma) {
  sources.push_back(std::make_unique<TcpListener>(*this));
  const bool prefers_rdma = fallback_.policy == TransportPolicy::prefer_rdma;
  const auto obstacle = [rdma, local, prefers_rdma]() -> std::optional<Failure> {
    if (rdma != nullptr) return rdma->obstacle();
    if (!prefers_rdma) return Failure(error::tcp_by_policy, "RDMA is not served");
    return Failure(error::address_not_rdma, to_string(local) + " is loopback");
  };
  const std::optional<Failure> at_first = obstacle();
  start(local, std::move(sources), [obstacle] {
    std::optional<Failure> found;
    if (const auto thrown = failure_of([&] { found = obstacle(); })) return thrown->code();
    return found ? found->code() : error_code();
  });
  if (prefers_rdma && at_first) report_fallback(engine(), *at_first);
}

void SocketAcceptor::assign(int descriptor) {
  tcp_ = TcpSocket::adopt(descriptor);
  fallback_.policy = TransportPolicy::tcp_only;
  if (tcp_.local_endpoint().port() != 0) start_with_tcp(tcp_.local_endpoint(), {}, nullptr);
}

void SocketAcceptor::listen(int backlog) {
  AcceptorState::listen(backlog);
  if (tcp_) tcp_.listen(backlog);
}

void SocketAcceptor::close() {
  AcceptorState::close();
  tcp_ = {};
}

int SocketAcceptor::release_descriptor() {
  if (fallback_.policy != TransportPolicy::tcp_only) return AcceptorState::release_descriptor();
  AcceptorState::close();
  return tcp_.give_to_program();
}

// Beside RDMA, options of TCP's own level still serve the clients that come by TCP.
error_code SocketAcceptor::set_option(OptionName name, asio::const_buffer value) {
  const bool is_honoured = SocketOptions::is_usual(name) ||
                           fallback_.policy == TransportPolicy::tcp_only ||
                           (tcp_ && name.level == IPPROTO_TCP);
  if (!is_honoured) return error::option_needs_tcp;
  error_code error;
  if (name == v6_only_option) error = AcceptorState::set_option(name, value);
  if (!error && tcp_ && SocketOptions::is_for_kernel(name)) error = tcp_.set_option(name, value);
  return error ? error : options_.set(name, value);
}

error_code SocketAcceptor::get_option(OptionName name, asio::mutable_buffer& value) const noexcept {
  if (!SocketOptions::is_usual(name)) {
    return tcp_ ? tcp_.get_option(name, value) : error::option_needs_tcp;
  }
  if (name == v6_only_option) return AcceptorState::get_option(name, value);
  options_.get(name, value,
               name == reuse_address_option ? 1 : factory_->settings().default_of(name));
  return {};
}

void start_accept(const SharedAcceptor& acceptor, const IoExecutor& io, Operation& operation,
                  BasicSocket& peer, Endpoint* remote) {
  IoExecutor& peer_io = Internals::io(peer);
  if (!std::exchange(Internals::has_context(peer), true)) peer_io = io;
  const auto adopt = [&peer, remote, state = acceptor.get()](SetupResult result) {
    const auto& owner = static_cast<const SocketAcceptor&>(*state);
    SocketOptions& options = Internals::socket_options(peer);
    options.inherit(owner.options());
    const auto& socket = Internals::state(peer) =
        std::make_shared<SocketState>(result.engine, owner.factory(), options);
    Internals::is_non_blocking(peer) = false;
    if (remote != nullptr && !result.failure) *remote = result.info.remote;
    // Another context's engine must not call this socket's handlers directly.
    if (!result.on_named_context) Internals::io(peer).plain_context = nullptr;
    return socket->adopt(std::move(result));
  };
  AcceptorState::start_accept(acceptor, io, operation, peer.is_open(), peer_io, adopt);
}

}  // namespace asio_rdma::detail
