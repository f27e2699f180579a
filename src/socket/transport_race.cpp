#include "socket/transport_race.hpp"

#include <algorithm>
#include <tuple>

#include "cm/server_addresses.hpp"
#include "device/addresses.hpp"
#include "socket/fallback.hpp"
#include "socket/known_servers.hpp"

namespace asio_rdma::detail {
namespace {

// The kernel answers TCP, but a program must answer RDMA, so a busy server looks silent.
constexpr std::chrono::seconds head_start_of_a_known_server{2};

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
      head_start_([this] { owner_.request_visit(); }) {}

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
  const KnownServers& known = owner_.engine().local<KnownServers>();
  rdma_began_ = Clock::now();
  Clock::duration head_start = options_.head_start;
  Destination worth_trying = server_;
  worth_trying.endpoints.clear();
  for (const Endpoint& each : server_.endpoints) {
    if (known.is_silent(each, rdma_began_)) {
      reason_.emplace(error::rdma_silent, to_string(each) + " was silent less than " +
                                              to_string(options_.retry_rdma_after) +
                                              " ago (retry_rdma_after)");
      return;
    }
    if (!is_this_machine(each)) worth_trying.endpoints.push_back(each);
    if (known.has_answered(each)) {
      head_start = std::max<Clock::duration>(head_start, head_start_of_a_known_server);
    }
  }
  if (worth_trying.endpoints.empty()) {
    reason_.emplace(error::address_not_rdma, to_string(server_.endpoints.front()) + " is loopback");
    return;
  }
  if (end_ != never) head_start = std::min(head_start, (end_ - rdma_began_) / 2);
  rdma_.emplace(owner_, std::move(worth_trying), plan_, options_.iwarp_port);
  // Even the longest head start ends, since only a set deadline holds TCP back.
  owner_.engine().deadlines().set(
      head_start_, rdma_began_ + std::clamp<Clock::duration>(head_start, {}, std::chrono::days(1)));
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
      owner_.engine().local<KnownServers>().note_answer(rdma_->server());
      return result;
    }
    if ((reason_ = rdma_->failure())) {
      if (reason_->code() == error::peer_unreachable) silent_ = rdma_->server();
      rdma_.reset();
    }
  }
  if (!tcp_ && (!rdma_ || !head_start_.is_set())) {
    tcp_.emplace(owner_, server_, end_, std::move(opened_));
  }
  if (tcp_ && tcp_->advance()) return won_by_tcp();
  if (tcp_ && (is_late_ || (tcp_->failure() && !rdma_))) throw explain_failure();
  return std::nullopt;
}

SetupResult TransportRace::won_by_tcp() {
  if (rdma_) {
    if (rdma_->awaits_server()) silent_ = rdma_->server();
    reason_ = explain_silence();
  }
  // Only now, since a host that is silent on TCP too is merely down.
  if (silent_ && options_.retry_rdma_after > Clock::duration::zero()) {
    owner_.engine().local<KnownServers>().note_silence(
        *silent_, expiry(Clock::now(), options_.retry_rdma_after));
  }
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
