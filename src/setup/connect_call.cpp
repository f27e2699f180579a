#include "setup/connect_call.hpp"

#include <algorithm>

#include "cm/server_addresses.hpp"
#include "connection/settings.hpp"
#include "device/addresses.hpp"

namespace asio_rdma::detail {
namespace {

// Addresses share the time that is left, so that a silent one does not use it all. But not so
// finely that none can succeed.
constexpr std::chrono::seconds least_time_for_an_address{2};

/// Of several addresses' failures, the one that got furthest says most.
int how_far(error_code error) noexcept {
  if (error == error::address_not_rdma) return 0;
  return error == asio::error::connection_refused ? 1 : 2;
}

/// Whether another address could do better.
bool is_about_the_address(error_code error) noexcept {
  return error == error::address_not_rdma || error == error::peer_unreachable ||
         error == error::handshake_failed || error == asio::error::connection_refused ||
         error == asio::error::timed_out;
}

error_code error_of(const Handshake& handshake) noexcept {
  return handshake.failure() ? handshake.failure()->code() : error_code();
}

}  // namespace

ConnectCall::ConnectCall(Engine& engine, Goal goal, Destination destination, SetupPlan plan)
    : engine_(engine),
      goal_(goal),
      destination_(std::move(destination)),
      plan_(std::move(plan)),
      end_(expiry(Clock::now(), plan_.options.connect_timeout)),
      look_up_deadline_([this] {
        fail(verbs::explained([this] {
          const std::string what = destination_.endpoints.empty()
                                       ? "looking up '" + destination_.host + "'"
                                       : "listing this machine's RDMA devices";
          return Failure(asio::error::timed_out,
                         what + " took more than " + to_string(plan_.options.connect_timeout));
        }));
      }) {
  plan_.serving = engine.shared_from_this();
}

void ConnectCall::start(Handshake::Report report) {
  report_ = std::move(report);
  if (const auto failure = failure_of([this] { find_addresses(); })) fail(*failure);
}

// Not Asio's resolver: a look-up there cannot be abandoned, and holds up run() and later ones.
void ConnectCall::find_addresses() {
  validate(plan_.options, PrivateData::max_connect_size);
  std::vector<Endpoint>& named = destination_.endpoints;
  if (named.empty()) {
    if (auto numeric = parse_endpoint(destination_.host, destination_.service)) named = {*numeric};
  }
  const bool has_channel = engine_.cm_events().has_channel();
  if (has_channel && !named.empty() && std::none_of(named.begin(), named.end(), is_this_machine)) {
    addresses_ = candidates(named, destination_.source);
    return try_next();
  }

  struct Found {
    std::shared_ptr<verbs::EventChannel> channel;
    std::vector<Endpoint> addresses;
  };
  const auto found = std::make_shared<Found>();
  look_up_.start(
      engine_, named.empty() ? "name " + destination_.host : BlockingPool::this_machine,
      [found, has_channel, to = destination_] {
        if (!has_channel) found->channel = std::make_shared<verbs::EventChannel>();
        found->addresses = candidates(
            to.endpoints.empty() ? look_up(to.host, to.service) : to.endpoints, to.source);
      },
      [this, found](std::optional<Failure> failure) {
        look_up_deadline_.clear();
        if (failure) return fail(*failure);
        addresses_ = std::move(found->addresses);
        failure = failure_of([&] {
          if (found->channel) engine_.cm_events().offer(std::move(found->channel));
          try_next();
        });
        if (failure) fail(*failure);
      });
  engine_.deadlines().set(look_up_deadline_, end_);
}

void ConnectCall::try_next() {
  Clock::duration limit = plan_.options.connect_timeout;
  if (end_ != never && (addresses_.size() > 1 || destination_.endpoints.empty())) {
    const Clock::duration left = std::max(end_ - Clock::now(), Clock::duration(1));
    const auto sharers = static_cast<Clock::rep>(addresses_.size() - handshakes_.size());
    limit = std::min(left, std::max<Clock::duration>(left / sharers, least_time_for_an_address));
  }
  const Endpoint& server = addresses_[handshakes_.size()];
  ClientHandshake& handshake = *handshakes_.emplace_back(
      std::make_unique<ClientHandshake>(engine_, destination_.source, server));
  const auto report = [this] {
    if (const auto failure = failure_of([this] { on_outcome(); })) fail(*failure);
  };
  if (goal_ == Goal::route) return handshake.resolve(plan_, limit, report);
  handshake.proceed(plan_, limit, report);
}

void ConnectCall::on_outcome() {
  const ClientHandshake& latest = *handshakes_.back();
  const error_code error = error_of(latest);
  const bool more = handshakes_.size() < addresses_.size() && Clock::now() < end_;
  // The kernel itself rejects where the port's listener is bound to another address.
  if (more && error == error::rejected && is_vacant(latest.info().remote)) return try_next();

  const bool final = !is_about_the_address(error);
  if (final || !best_ || how_far(error) > how_far(error_of(*handshakes_[*best_]))) {
    best_ = handshakes_.size() - 1;
  }
  if (more && !final) return try_next();

  failure_ = handshakes_[*best_]->failure();
  if (failure_ && failure_->code() == error::address_not_rdma)
    return add_own_addresses_to_failure();
  finish();
}

void ConnectCall::add_own_addresses_to_failure() {
  look_up_.start(
      engine_, BlockingPool::this_machine,
      [figures = failure_->figures()] { throw not_rdma(figures); },
      [this](std::optional<Failure> listed) {
        failure_ = std::move(listed);
        finish();
      });
}

void ConnectCall::fail(const Failure& failure) {
  failure_ = failure;
  best_.reset();
  if (!handshakes_.empty() && handshakes_.back()) handshakes_.back()->reject({});
  finish();
}

void ConnectCall::finish() {
  look_up_.abandon();
  look_up_deadline_.clear();
  finished_ = true;
  if (report_) std::exchange(report_, nullptr)();
}

SetupResult ConnectCall::take_result() {
  SetupResult result = best_ ? handshakes_[*best_]->take_result(plan_.serving)
                             : SetupResult{.engine = plan_.serving};
  if (failure_) result.failure = failure_;
  return result;
}

std::unique_ptr<Handshake> ConnectCall::take_handshake() {
  return best_ ? std::move(handshakes_[*best_]) : nullptr;
}

}  // namespace asio_rdma::detail
