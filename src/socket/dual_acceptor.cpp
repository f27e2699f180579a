#include "socket/dual_acceptor.hpp"

#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "socket/fallback.hpp"

namespace asio_rdma::detail {
namespace {

// The port that TCP picks may be taken in rdma_cm.
constexpr int attempts_at_a_shared_port = 8;

}  // namespace

std::shared_ptr<DualAcceptor> DualAcceptor::listen(const IoExecutor& io, const Endpoint& local,
                                                   const SetupPlan& plan,
                                                   const FallbackOptions& options) {
  const Endpoint wanted(unmapped(local.address()), local.port());
  const bool prefers_rdma = options.policy == TransportPolicy::prefer_rdma;
  std::optional<RdmaListeners::Survey> survey;
  if (prefers_rdma) {
    validate(plan.options, PrivateData::max_accept_size);
    if (options.iwarp_port != 0 && options.iwarp_port == wanted.port()) {
      throw Failure(error::iwarp_needs_port, "iwarp_port is the TCP port, " + to_string(wanted));
    }
    if (!wanted.address().is_loopback()) survey = RdmaListeners::survey(wanted.address());
  }

  auto state = std::make_shared<DualAcceptor>(engine_of(io.executor));
  const Lock held = state->lock();
  for (int attempt = 1;; ++attempt) {
    const auto failure =
        failure_of([&] { state->listen_on_both(wanted, plan, options.iwarp_port, survey); });
    if (!failure) break;
    state->rdma_.reset();
    state->tcp_ = {};
    const bool try_another = wanted.port() == 0 && failure->code() == asio::error::address_in_use;
    if (!try_another || attempt == attempts_at_a_shared_port) throw Failure(*failure);
  }
  state->retain();

  if (prefers_rdma) {
    state->why_no_rdma_ = error::address_not_rdma;
    failure_of([&] {
      const auto obstacle = state->rdma_ ? state->rdma_->obstacle()
                                         : Failure(error::address_not_rdma,
                                                   to_string(state->local_) + " is loopback");
      if (obstacle) report_fallback(state->engine(), *obstacle);
    });
  }
  return state;
}

DualAcceptor::DualAcceptor(std::shared_ptr<Engine> engine)
    : IoObject(std::move(engine)), accepts_(*this, true) {}

// TCP listens last, so that no early client is pushed to it.
void DualAcceptor::listen_on_both(const Endpoint& local, const SetupPlan& plan,
                                  std::uint16_t iwarp_port,
                                  const std::optional<RdmaListeners::Survey>& survey) {
  tcp_ = TcpSocket::bound_to(local);
  local_ = {local.address(), tcp_.local_endpoint().port()};
  if (survey) {
    if (local_.port() == iwarp_port) throw Failure(asio::error::address_in_use, "iwarp_port");
    rdma_.emplace(*this, local_, plan, iwarp_port, *survey);
  }
  tcp_.listen();
  tcp_watch_.emplace(*this, tcp_.descriptor());
}

void DualAcceptor::start_accept(Operation& operation, std::shared_ptr<Engine> wanted,
                                AcceptQueue::Adopt adopt) {
  operation.kind = OperationKind::accept;
  const Lock held = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  accepts_.push(operation, std::move(wanted), std::move(adopt));
}

void DualAcceptor::cancel(Cancellation which) { accepts_.cancel(which); }

// A TCP client stays in the kernel's backlog until both locks are held, so cancelling loses none.
void DualAcceptor::catch_up() {
  // First too, or TCP's clients could use up every accept before a handshake has seen one.
  if (rdma_) rdma_->advance(accepts_.demand());
  while (!awaits_other_lock_) {
    const std::shared_ptr<Engine> target = next_target();
    if (!target) break;
    awaits_other_lock_ = true;
    with_engine(target, [this, target] {
      awaits_other_lock_ = false;
      // The program may have cancelled or closed while no lock was held.
      if (next_target() == target) {
        Listener* const listener = next_listener();
        is_turn_of_tcp_ = listener != nullptr;
        listener != nullptr ? hand_over_from(*listener) : hand_over_tcp_client();
      }
      request_visit();
    });
  }
  if (rdma_) rdma_->advance(accepts_.demand());
  if (tcp_watch_) tcp_watch_->want(!tcp_watch_->is_readable());
}

Listener* DualAcceptor::next_listener() {
  Listener* const listener = rdma_ ? rdma_->next_with_connection() : nullptr;
  return is_turn_of_tcp_ && tcp_client_may_wait() ? nullptr : listener;
}

std::shared_ptr<Engine> DualAcceptor::next_target() {
  Listener* const listener = next_listener();
  std::shared_ptr<Engine> wanted = accepts_.next_wanted();
  if (wanted && listener != nullptr) return listener->next_finished()->engine_for(wanted);
  return tcp_client_may_wait() ? wanted : nullptr;
}

void DualAcceptor::hand_over_tcp_client() {
  SetupResult result{.engine = accepts_.next_wanted()};
  result.failure = failure_of([&] {
    result.tcp = std::make_shared<TcpSocket>();
    *result.tcp = tcp_.accept(result.info.remote);
  });
  if (!result.failure && !*result.tcp) {
    tcp_watch_->is_readable() = false;
    return;
  }
  if (!result.failure) result.info.local = result.tcp->local_endpoint();
  const error_code status = rdma_status();
  result.fallback_reason = status ? status : error::peer_chose_tcp;
  accepts_.complete_next(accepts_.offer(std::move(result)));
}

// After a failure the client comes by TCP, or has lost its connection. The accept goes on waiting.
void DualAcceptor::hand_over_from(Listener& listener) {
  rdma_->note_turn_of(listener);
  failure_of([&] {
    SetupResult result = listener.take_finished()->take_result(accepts_.next_wanted());
    if (!result.failure && !accepts_.offer(std::move(result))) accepts_.complete_next({});
  });
}

error_code DualAcceptor::rdma_status() const noexcept {
  if (stopped_) return stopped_;
  if (!rdma_) return why_no_rdma_;
  std::optional<Failure> obstacle;
  const auto thrown = failure_of([&] { obstacle = rdma_->obstacle(); });
  if (thrown) return thrown->code();
  return obstacle ? obstacle->code() : error_code();
}

void DualAcceptor::stop(error_code for_pending, error_code for_later) {
  stopped_ = for_later;
  accepts_.complete_all(for_pending);
  rdma_.reset();
  tcp_watch_.reset();
  tcp_ = {};
  release();
}

}  // namespace asio_rdma::detail
