#include "socket/socket_acceptor.hpp"

#include <asio_rdma/basic_socket.hpp>

#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "internals.hpp"
#include "setup/acceptor_state.hpp"
#include "socket/fallback.hpp"
#include "socket/rdma_listeners.hpp"
#include "socket/socket_state.hpp"

namespace asio_rdma::detail {
namespace {

// The port that TCP picks may be taken in rdma_cm.
constexpr int attempts_at_a_shared_port = 8;

/// The TCP clients of an acceptor. They wait in the kernel's backlog.
class TcpListener final : public ClientSource {
 public:
  TcpListener(AcceptorState& acceptor, TcpSocket listening)
      : acceptor_(acceptor),
        socket_(std::move(listening)),
        watch_(acceptor, socket_.descriptor()) {}

  void advance(const Demand& /*demand*/) override { watch_.want(!watch_.is_readable()); }

  std::shared_ptr<Engine> engine_of_next(const std::shared_ptr<Engine>& wanted) override {
    return watch_.is_readable() ? wanted : nullptr;
  }

  std::optional<SetupResult> take_client(const std::shared_ptr<Engine>& wanted) override {
    SetupResult result{.engine = wanted};
    TcpSocket client;
    result.failure = failure_of([&] { client = socket_.accept(result.info.remote); });
    watch_.is_readable() = result.failure || client;
    if (!watch_.is_readable()) return std::nullopt;
    result.info.local = client.local_endpoint();
    result.tcp = client.release();
    const error_code status = acceptor_.rdma_status();
    result.fallback_reason = status ? status : error::peer_chose_tcp;
    return result;
  }

 private:
  AcceptorState& acceptor_;
  TcpSocket socket_;
  Watch watch_;
};

// TCP listens last, so that no early client is pushed to it.
void listen_on_both(AcceptorState& acceptor, const Endpoint& wanted, const FallbackOptions& options,
                    const std::optional<RdmaListeners::Survey>& survey) {
  TcpSocket tcp = TcpSocket::bound_to(wanted);
  const Endpoint local(wanted.address(), tcp.local_endpoint().port());
  AcceptorState::Sources sources;
  const RdmaListeners* rdma = nullptr;
  if (survey) {
    if (local.port() == options.iwarp_port)
      throw Failure(asio::error::address_in_use, "iwarp_port");
    auto listeners = std::make_unique<RdmaListeners>(acceptor, local, acceptor.plan(),
                                                     options.iwarp_port, *survey);
    rdma = listeners.get();
    sources.push_back(std::move(listeners));
  }
  tcp.listen();
  sources.push_back(std::make_unique<TcpListener>(acceptor, std::move(tcp)));

  const bool prefers_rdma = options.policy == TransportPolicy::prefer_rdma;
  const auto obstacle = [rdma, local, prefers_rdma]() -> std::optional<Failure> {
    if (rdma != nullptr) return rdma->obstacle();
    if (!prefers_rdma) return Failure(error::tcp_by_policy, "RDMA is not served");
    return Failure(error::address_not_rdma, to_string(local) + " is loopback");
  };
  const std::optional<Failure> at_first = obstacle();
  acceptor.start(local, std::move(sources), [obstacle] {
    std::optional<Failure> found;
    if (const auto thrown = failure_of([&] { found = obstacle(); })) return thrown->code();
    return found ? found->code() : error_code();
  });
  if (prefers_rdma && at_first) report_fallback(acceptor.engine(), *at_first);
}

}  // namespace

SharedAcceptor listen_for_sockets(const IoExecutor& io, const Endpoint& local,
                                  const std::shared_ptr<const CarrierFactory>& factory) {
  const SetupPlan plan{.options = factory->settings().connection, .protocol = factory};
  FallbackOptions options = factory->settings().fallback;
  options.policy = policy_in_force(options);
  if (options.policy == TransportPolicy::rdma_only) return AcceptorState::listen(io, local, plan);

  const Endpoint wanted(unmapped(local.address()), local.port());
  std::optional<RdmaListeners::Survey> survey;
  if (options.policy == TransportPolicy::prefer_rdma) {
    validate(plan.options, PrivateData::max_accept_size);
    if (options.iwarp_port != 0 && options.iwarp_port == wanted.port()) {
      throw Failure(error::iwarp_needs_port, "iwarp_port is the TCP port, " + to_string(wanted));
    }
    if (!wanted.address().is_loopback()) survey = RdmaListeners::survey(wanted.address());
  }

  auto acceptor = std::make_shared<AcceptorState>(engine_of(io.executor), plan);
  const Lock held = acceptor->lock();
  for (int attempt = 1;; ++attempt) {
    const auto failure = failure_of([&] { listen_on_both(*acceptor, wanted, options, survey); });
    if (!failure) return acceptor;
    const bool try_another = wanted.port() == 0 && failure->code() == asio::error::address_in_use;
    if (!try_another || attempt == attempts_at_a_shared_port) throw Failure(*failure);
  }
}

void start_accept(const SharedAcceptor& acceptor, const IoExecutor& io, Operation& operation,
                  BasicSocket& peer, Endpoint* remote) {
  IoExecutor& peer_io = Internals::io(peer);
  if (!std::exchange(Internals::has_context(peer), true)) peer_io = io;
  const auto adopt = [&peer, remote, owner = acceptor.get()](SetupResult result) {
    auto factory = std::static_pointer_cast<const CarrierFactory>(owner->plan().protocol);
    const auto& state = Internals::state(peer) = std::make_shared<SocketState>(
        result.engine, std::move(factory), Internals::socket_options(peer));
    if (remote != nullptr && !result.failure) *remote = result.info.remote;
    // Another context's engine must not call this socket's handlers directly.
    if (!result.on_named_context) Internals::io(peer).plain_context = nullptr;
    return state->adopt(std::move(result));
  };
  AcceptorState::start_accept(acceptor, io, operation, peer.is_open(), peer_io, adopt);
}

}  // namespace asio_rdma::detail
