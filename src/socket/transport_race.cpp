#include "socket/transport_race.hpp"

#include <algorithm>
#include <tuple>

#include "cm/server_addresses.hpp"
#include "device/addresses.hpp"
#include "socket/fallback.hpp"
#include "socket/known_servers.hpp"

namespace asio_rdma::detail {
namespace {

// The head start is counted in looks, so a pause of this context costs at most one of them.
constexpr int looks_per_head_start = 16;
constexpr Clock::duration longest_time_between_looks = std::chrono::milliseconds(125);
// For a server that is remembered as silent, and refuses TCP.
constexpr Clock::duration head_start_of_last_resort = std::chrono::milliseconds(250);
constexpr Clock::duration time_left_for_tcp = std::chrono::seconds(2);

bool is_an_answer(error_code error) noexcept {
  return error == std::errc::connection_refused || error == std::errc::protocol_error ||
         error == asio::error::connection_refused;
}

}  // namespace

TransportRace::TransportRace(IoObject& owner, Destination server, SetupPlan plan,
                             const FallbackOptions& options, TcpSocket opened)
    : owner_(owner),
      server_(std::move(server)),
      plan_(std::move(plan)),
      options_(options),
      opened_(std::move(opened)),
      end_(expiry(Clock::now(), plan_.options.connect_timeout)),
      timeout_([this] {
        is_late_ = true;
        owner_.request_visit();
      }),
      next_look_([this] { look_at_rdma(); }) {}

void TransportRace::start() {
  failure_ = failure_of([this] {
    options_.policy = policy_in_force(options_);
    if (options_.policy != TransportPolicy::rdma_only) return find_addresses();
    dialer_.emplace(owner_.engine(), RdmaDialer::Goal::connection, server_, plan_).start([this] {
      owner_.request_visit();
    });
  });
  if (failure_ || !dialer_) owner_.request_visit();
}

void TransportRace::find_addresses() {
  owner_.engine().deadlines().set(timeout_, end_);
  if (server_.endpoints.empty()) {
    if (auto numeric = parse_endpoint(server_.host, server_.service))
      server_.endpoints = {*numeric};
  }
  if (!server_.endpoints.empty()) return start_transports();

  const auto found = std::make_shared<std::vector<Endpoint>>();
  look_up_.start(
      owner_.engine(), "name " + server_.host,
      [found, host = server_.host, service = server_.service] { *found = look_up(host, service); },
      [this, found](const std::optional<Failure>& failure) {
        server_.endpoints = std::move(*found);
        failure_ = failure ? failure : failure_of([this] { start_transports(); });
        owner_.request_visit();
      });
}

void TransportRace::start_transports() {
  for (Endpoint& each : server_.endpoints) each.address(unmapped(each.address()));
  if (options_.policy == TransportPolicy::prefer_rdma) return start_rdma();
  reason_.emplace(error::tcp_by_policy, "RDMA was not tried");
}

void TransportRace::start_rdma() {
  rdma_began_ = Clock::now();
  Destination worth_trying = server_;
  worth_trying.endpoints.clear();
  for (const Endpoint& each : server_.endpoints) {
    if (is_this_machine(each)) continue;
    if (attempt_ != RdmaAttempt::last_resort &&
        !KnownServers::instance().claim_attempt(each, rdma_began_, options_.retry_rdma_after)) {
      if (!worth_trying.endpoints.empty()) break;
      attempt_ = RdmaAttempt::skipped;
      reason_.emplace(error::rdma_silent, to_string(each) + " was silent less than " +
                                              to_string(options_.retry_rdma_after) +
                                              " ago (retry_rdma_after)");
      return;
    }
    worth_trying.endpoints.push_back(each);
  }
  if (worth_trying.endpoints.empty()) {
    reason_.emplace(error::address_not_rdma, to_string(server_.endpoints.front()) + " is loopback");
    return;
  }
  rdma_.emplace(owner_, std::move(worth_trying), plan_, options_.iwarp_port);
  look_at_rdma();
}

// Only the time for which the server has had a request, and has answered none, counts.
void TransportRace::look_at_rdma() {
  if (!rdma_) return;
  const KnownServers& known = KnownServers::instance();
  const Clock::time_point now = Clock::now();
  const Clock::duration step =
      std::clamp<Clock::duration>(options_.head_start / looks_per_head_start,
                                  std::chrono::milliseconds(1), longest_time_between_looks);
  const std::uint64_t answers = known.answers_of(rdma_->server());
  const bool was_waiting = std::exchange(awaits_answer_, rdma_->awaits_server());
  if (std::exchange(answers_, answers) != answers) {
    silence_ = {};
  } else if (was_waiting) {
    silence_ += step;
  }

  const bool is_late =
      end_ != never && end_ - now <= std::min(time_left_for_tcp, (end_ - rdma_began_) / 2);
  const bool is_known_silent = options_.retry_rdma_after > Clock::duration::zero() &&
                               known.has_fallen_silent(rdma_->server(), rdma_began_);
  if (silence_ >= options_.head_start || is_late || is_known_silent) return owner_.request_visit();
  const Clock::duration least = end_ != never ? (end_ - rdma_began_) / 4 : step;
  owner_.engine().deadlines().set(next_look_, now + std::min(step, least));
}

std::optional<SetupResult> TransportRace::advance() {
  if (dialer_ && !failure_) {
    if (dialer_->is_finished()) return dialer_->take_result();
    return std::nullopt;
  }
  std::optional<SetupResult> result;
  if (!failure_) failure_ = failure_of([&] { result = race(); });
  if (failure_) return SetupResult{.engine = owner_.shared_engine(), .failure = failure_};
  return result;
}

std::optional<SetupResult> TransportRace::race() {
  if (look_up_.is_pending()) {
    if (!is_late_) return std::nullopt;
    throw Failure(asio::error::timed_out, "looking up '" + server_.host + "' took more than " +
                                              to_string(plan_.options.connect_timeout));
  }
  if (rdma_) {
    if (std::optional<SetupResult> result = rdma_->advance()) {
      KnownServers::instance().note_answer(rdma_->server());
      return result;
    }
    if ((reason_ = rdma_->failure())) {
      if (reason_->code() == error::peer_unreachable) silent_ = rdma_->server();
      if (is_an_answer(reason_->code())) KnownServers::instance().note_answer(rdma_->server());
      rdma_.reset();
      next_look_.clear();
    }
  }
  if (!tcp_ && (!rdma_ || !next_look_.is_set())) {
    tcp_.emplace(owner_, server_, end_, std::move(opened_));
  }
  if (tcp_ && tcp_->advance()) return won_by_tcp();
  if (!tcp_ || (!is_late_ && !tcp_->failure())) return std::nullopt;

  // TCP's refusal proves that the host is up. Its server may have only RDMA.
  const bool is_refused =
      tcp_->failure() && tcp_->failure()->code() == asio::error::connection_refused;
  if (is_refused && !is_late_ && attempt_ == RdmaAttempt::skipped) {
    attempt_ = RdmaAttempt::last_resort;
    options_.head_start = std::min(options_.head_start, head_start_of_last_resort);
    start_rdma();
    owner_.request_visit();
  }
  if (rdma_ && !is_late_ && (attempt_ != RdmaAttempt::last_resort || next_look_.is_set()))
    return std::nullopt;
  if (is_refused && rdma_ && rdma_->awaits_server() && attempt_ != RdmaAttempt::last_resort) {
    KnownServers::instance().note_silence(rdma_->server(), rdma_began_, Clock::now());
  }
  throw explain_failure();
}

SetupResult TransportRace::won_by_tcp() {
  if (rdma_) {
    // A server that is answering others is only busy.
    const bool is_quiet = KnownServers::instance().answers_of(rdma_->server()) == answers_;
    if (rdma_->awaits_server() && is_quiet &&
        2 * silence_ >= std::min(options_.head_start, Clock::now() - rdma_began_))
      silent_ = rdma_->server();
    reason_ = explain_silence();
  }
  // Only now, since a host that is silent on TCP too is merely down.
  if (silent_) KnownServers::instance().note_silence(*silent_, rdma_began_, Clock::now());
  if (options_.policy == TransportPolicy::prefer_rdma) report_fallback(owner_.engine(), *reason_);
  SetupResult result = tcp_->take_result();
  result.fallback_reason = reason_->code();
  return result;
}

Endpoint TransportRace::name_for(const Endpoint& remote) const {
  const std::vector<Endpoint>& named = server_.endpoints;
  // iWARP may have its own port, and loopback stands for this machine's RDMA addresses.
  const auto likeness = [&](const Endpoint& each) {
    return std::tuple(unmapped(each.address()) == remote.address(), each.port() == remote.port(),
                      is_this_machine(each));
  };
  const auto best = std::max_element(named.begin(), named.end(), [&](auto& one, auto& other) {
    return likeness(one) < likeness(other);
  });
  return best != named.end() ? *best : remote;
}

Failure TransportRace::explain_silence() const {
  return {error::rdma_silent, "no RDMA connection to " + to_string(rdma_->server()) + " after " +
                                  to_string(Clock::now() - rdma_began_)};
}

Failure TransportRace::explain_failure() const {
  Failure of_tcp = tcp_->failure() ? *tcp_->failure() : tcp_->explain_silence();
  if (options_.policy == TransportPolicy::tcp_only) return of_tcp;
  const Failure of_rdma = rdma_ ? explain_silence() : *reason_;
  return {of_tcp.code(),
          "RDMA failed (" + std::string(of_rdma.what()) + "), and so did TCP; " + of_tcp.figures()};
}

}  // namespace asio_rdma::detail
