// A connect from the public call to its handshakes. `Connector` gives each operation an
// `RdmaDialer`, which tries a `ClientHandshake` for each of the server's addresses.

#include "setup/connector.hpp"

#include <algorithm>
#include <asio_rdma/connector.hpp>
#include <unordered_map>

#include "cm/server_addresses.hpp"
#include "connection/connection_state.hpp"
#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "internals.hpp"
#include "setup/held_handshake.hpp"

namespace asio_rdma {
namespace detail {

/// What stands behind a `Connector`: its pending operations, each with its dialer.
class ConnectorState final : public IoObject {
 public:
  using IoObject::IoObject;

  /// For an `OperationWith<Route>` or a `ConnectOperation`, as `goal` says. Takes the lock.
  void start(Operation& operation, RdmaDialer::Goal goal, const Destination& server,
             const asio::ip::address& source, const ConnectionOptions& options) {
    const Lock held = begin(operation);
    RdmaDialer* dialer = nullptr;
    const auto failure = failure_of([&] {
      // So that a report needs no memory.
      const std::size_t most = reported_.size() + dialers_.size() + 1;
      if (reported_.capacity() < most) reported_.reserve(2 * most);
      Destination destination = server;
      destination.source = source;
      auto made = std::make_unique<RdmaDialer>(engine(), goal, std::move(destination),
                                               SetupPlan{.options = options});
      dialer = dialers_.emplace(&operation, std::move(made)).first->second.get();
    });
    if (failure) return complete(operation, failure->code());
    retain();
    dialer->start([this, &operation] {
      reported_.push_back(&operation);
      request_visit();
    });
  }

  void cancel(Cancellation which) override {
    const Failure cancelled = verbs::aborted("the connect was cancelled");
    if (which.only == nullptr) return fail(cancelled);
    RdmaDialer& dialer = *dialers_.at(which.only);
    // Finding a route sends the server nothing.
    if (!which.effects_allowed && dialer.goal() != RdmaDialer::Goal::route) return;
    dialer.fail(cancelled);
    finish(*which.only);
  }

  void fail(const Failure& failure) override {
    while (!dialers_.empty()) {
      dialers_.begin()->second->fail(failure);
      finish(*dialers_.begin()->first);
    }
  }

 private:
  void on_visit() override {
    for (Operation* operation : reported_) {
      const auto found = dialers_.find(operation);
      if (found != dialers_.end() && found->second->is_finished()) finish(*operation);
    }
    reported_.clear();
  }

  void finish(Operation& operation) {
    const std::unique_ptr<RdmaDialer> dialer = std::move(dialers_.extract(&operation).mapped());
    error_code error;
    const auto thrown = failure_of([&] { error = give_result(operation, *dialer); });
    complete(operation, thrown ? thrown->code() : error);
    if (dialers_.empty()) release();
  }

  error_code give_result(Operation& operation, RdmaDialer& dialer) {
    if (dialer.goal() == RdmaDialer::Goal::connection) {
      return ConnectionState::adopt(static_cast<ConnectOperation&>(operation).result,
                                    dialer.take_result());
    }
    PendingSetup& setup = Internals::setup(static_cast<OperationWith<Route>&>(operation).result);
    std::optional<Failure> failure = dialer.failure();
    if (std::unique_ptr<Handshake> handshake = dialer.take_handshake()) {
      if (!failure) failure = handshake->failure();
      HeldHandshake::lend(std::move(handshake), shared_engine(), setup);
    }
    if (!failure) return {};
    setup.diagnostic = failure->what();
    return failure->code();
  }

  std::unordered_map<Operation*, std::unique_ptr<RdmaDialer>> dialers_;
  /// Operations whose dialer has reported. They may have been cancelled since.
  std::vector<Operation*> reported_;
};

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

RdmaDialer::RdmaDialer(Engine& engine, Goal goal, Destination destination, SetupPlan plan)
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
  // Loopback has no RDMA device, and stands for any address of this machine.
  if (destination_.source.is_loopback()) destination_.source = asio::ip::address();
}

void RdmaDialer::start(Handshake::Report report) try {
  report_ = std::move(report);
  validate(plan_.options, PrivateData::max_connect_size);
  std::vector<Endpoint>& named = destination_.endpoints;
  if (named.empty()) {
    if (auto numeric = parse_endpoint(destination_.host, destination_.service)) named = {*numeric};
  }
  if (!engine_.cm_events().has_channel() || named.empty() ||
      std::ranges::any_of(named, is_this_machine)) {
    return look_up_addresses();
  }
  addresses_ = candidates(named, destination_.source);
  try_next();
} catch (...) {
  fail(verbs::current_failure());
}

// Not Asio's resolver: a look-up there cannot be abandoned, and holds up run() and later look-ups.
void RdmaDialer::look_up_addresses() {
  const bool has_channel = engine_.cm_events().has_channel();
  struct Found {
    std::shared_ptr<verbs::EventChannel> channel;
    std::vector<Endpoint> addresses;
  };
  const auto found = std::make_shared<Found>();
  look_up_.start(
      engine_,
      destination_.endpoints.empty() ? "name " + destination_.host : BlockingPool::this_machine,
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

void RdmaDialer::try_next() {
  Clock::duration limit = plan_.options.connect_timeout;
  if (end_ != never && (addresses_.size() > 1 || destination_.endpoints.empty())) {
    const Clock::duration left = std::max(end_ - Clock::now(), Clock::duration(1));
    const auto sharers = static_cast<Clock::rep>(addresses_.size() - handshakes_.size());
    limit = std::min(left, std::max<Clock::duration>(left / sharers, least_time_for_an_address));
  }
  const Endpoint& server = addresses_[handshakes_.size()];
  ClientHandshake& handshake = *handshakes_.emplace_back(std::make_unique<ClientHandshake>(
      engine_, goal_, Endpoint(destination_.source, destination_.source_port), server));
  handshake.expect(plan_, limit, [this] {
    if (const auto failure = failure_of([this] { on_outcome(); })) fail(*failure);
  });
  handshake.resolve_address();
}

void RdmaDialer::on_outcome() {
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
  if (failure_ && failure_->code() == error::address_not_rdma) {
    return add_own_addresses_to_failure();
  }
  finish();
}

void RdmaDialer::add_own_addresses_to_failure() {
  look_up_.start(
      engine_, BlockingPool::this_machine,
      [figures = failure_->figures()] { throw not_rdma(figures); },
      [this](std::optional<Failure> listed) {
        failure_ = std::move(listed);
        finish();
      });
}

void RdmaDialer::fail(const Failure& failure) {
  failure_ = failure;
  best_.reset();
  if (!handshakes_.empty() && handshakes_.back()) handshakes_.back()->reject({});
  finish();
}

void RdmaDialer::finish() {
  look_up_.abandon();
  look_up_deadline_.clear();
  finished_ = true;
  if (report_) std::exchange(report_, nullptr)();
}

SetupResult RdmaDialer::take_result() {
  SetupResult result = best_ ? handshakes_[*best_]->take_result(plan_.serving)
                             : SetupResult{.engine = plan_.serving};
  if (failure_) result.failure = failure_;
  return result;
}

std::unique_ptr<Handshake> RdmaDialer::take_handshake() {
  return best_ ? std::move(handshakes_[*best_]) : nullptr;
}

}  // namespace detail

void Connector::Start::operator()(detail::ConnectOperation& operation) const {
  detail::Internals::io(operation.result) = connector->io_;
  if (!connector->make_state(operation)) return;
  connector->state_->start(operation, detail::RdmaDialer::Goal::connection, server,
                           connector->source_, connector->options_);
}

void Connector::Start::operator()(ResolveOperation& operation) const {
  detail::PendingSetup& setup = detail::Internals::setup(operation.result);
  setup.io = connector->io_;
  setup.options = connector->options_;
  if (!connector->make_state(operation)) return;
  connector->state_->start(operation, detail::RdmaDialer::Goal::route, server, connector->source_,
                           connector->options_);
}

bool Connector::make_state(detail::Operation& operation) {
  return prepare(io_, operation, [this] {
    if (!state_) state_ = std::make_shared<detail::ConnectorState>(detail::engine_of(io_.executor));
  });
}

Connector& Connector::operator=(Connector&& other) noexcept {
  if (this != &other) {
    cancel();
    io_ = other.io_;
    options_ = other.options_;
    source_ = other.source_;
    state_ = std::move(other.state_);
  }
  return *this;
}

void Connector::cancel() noexcept {
  detail::locked(state_, [](detail::ConnectorState& state) { state.cancel({}); });
}

}  // namespace asio_rdma
