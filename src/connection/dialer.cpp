#include "connection/dialer.hpp"

#include <algorithm>

#include "cm/server_addresses.hpp"
#include "connection/settings.hpp"
#include "engine/background.hpp"
#include "internals.hpp"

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

}  // namespace

struct Dialer::Call {
  Operation* operation = nullptr;
  Goal goal = Goal::connection;
  asio::ip::address source;
  Clock::time_point end;
  std::optional<Deadline> look_up_deadline;
  std::vector<Endpoint> addresses;
  std::size_t tried = 0;
  std::shared_ptr<Handshake> current;
  std::shared_ptr<Handshake> best;
};

Dialer::Dialer(std::shared_ptr<Engine> engine, const IoExecutor& io,
               const ConnectionOptions& options, Layer layer)
    : IoObject(std::move(engine)), io_(io), options_(options), layer_(std::move(layer)) {}

void Dialer::start(Operation& operation, Goal goal, const Server& server,
                   const asio::ip::address& source) {
  const Lock lock = begin(operation);
  // Made under the lock, so that no owner but `calls_` outlasts it: an expired call is a finished
  // one.
  const auto call = std::make_shared<Call>();
  call->operation = &operation;
  call->goal = goal;
  call->source = source;
  call->end = expiry(Clock::now(), options_.connect_timeout);
  engine().retain(*this);
  calls_.emplace(call.get(), call);
  try {
    validate(options_, PrivateData::max_connect_size);
    const auto endpoint = server.endpoint ? server.endpoint  //
                                          : parse_endpoint(server.host, server.service);
    // The wait on this channel is also what keeps the context running during a look-up.
    engine().cm_events().channel();
    if (endpoint) return try_addresses(*call, {*endpoint});
    look_up_in_background(call, server);
  } catch (const Failure& failure) {
    give_up(*call, failure);
  }
}

// Not Asio's resolver: a look-up there cannot be abandoned, and holds up run() and later ones.
void Dialer::look_up_in_background(const std::shared_ptr<Call>& call, const Server& server) {
  run_in_background([this, home = shared_engine(), weak = std::weak_ptr(call), server] {
    std::vector<Endpoint> named;
    std::optional<Failure> failure;
    try {
      named = look_up(server.host, server.service);
    } catch (const Failure& thrown) {
      failure = thrown;
    }
    const Lock lock = home->lock();
    // While the call exists, so does its dialer.
    if (weak.expired()) return;
    soon([this, weak, named, failure] {
      const std::shared_ptr<Call> live = weak.lock();
      if (!live) return;
      live->look_up_deadline->clear();
      if (failure) return give_up(*live, *failure);
      try_addresses(*live, named);
    });
  });

  call->look_up_deadline.emplace([this, weak = std::weak_ptr(call), host = server.host] {
    const Failure late(asio::error::timed_out, "looking up '" + host + "' took more than " +
                                                   to_string(options_.connect_timeout));
    soon([this, weak, late] {
      if (const std::shared_ptr<Call> live = weak.lock()) give_up(*live, late);
    });
  });
  engine().deadlines().set(*call->look_up_deadline, call->end);
}

void Dialer::try_addresses(Call& call, const std::vector<Endpoint>& named) {
  try {
    call.addresses = candidates(named, call.source);
  } catch (const Failure& failure) {
    return give_up(call, failure);
  }
  try_next(call);
}

void Dialer::try_next(Call& call) {
  Clock::duration limit = options_.connect_timeout;
  if (call.end != never && (call.addresses.size() > 1 || call.look_up_deadline)) {
    const Clock::duration left = std::max(call.end - Clock::now(), Clock::duration(1));
    const auto sharers = static_cast<Clock::rep>(call.addresses.size() - call.tried);
    limit = std::min(left, std::max<Clock::duration>(left / sharers, least_time_for_an_address));
  }
  call.current =
      std::make_shared<Handshake>(shared_engine(), call.source, call.addresses[call.tried++]);
  call.current->use_layer(layer_);
  Handshake::Report report = [this, &call](Handshake&) { share(this)->on_outcome(call); };
  if (call.goal == Goal::route) return call.current->resolve(options_, limit, std::move(report));
  call.current->connect(options_, limit, std::move(report));
}

void Dialer::on_outcome(Call& call) {
  const error_code error = call.current->error();
  const bool more = call.tried < call.addresses.size() && Clock::now() < call.end;
  // The kernel itself rejects where the port's listener is bound to another address.
  if (more && error == error::rejected && is_vacant(call.current->description().remote)) {
    return try_next(call);
  }
  const bool final = !is_about_the_address(error);
  if (final || !call.best || how_far(error) > how_far(call.best->error())) call.best = call.current;
  if (more && !final) return try_next(call);

  if (call.goal == Goal::connection) {
    static_cast<ConnectOperation&>(*call.operation).result = call.best->take_connection(io_);
  } else {
    Route& route = static_cast<OperationWith<Route>&>(*call.operation).result;
    call.best->lend_to(Internals::setup(route), io_, options_);
  }
  finish(call, call.best->error());
}

void Dialer::give_up(Call& call, const Failure& failure) {
  if (call.current) call.current->abort();
  if (call.goal == Goal::connection) {
    static_cast<ConnectOperation&>(*call.operation).result =
        ConnectionState::make_failed(io_, shared_engine(), {}, failure);
  } else {
    auto& setup = Internals::setup(static_cast<OperationWith<Route>&>(*call.operation).result);
    setup.io = io_;
    setup.diagnostic = failure.what();
  }
  finish(call, failure.code());
}

void Dialer::finish(Call& call, error_code error) {
  if (call.look_up_deadline) call.look_up_deadline->clear();
  complete(*call.operation, error);
  calls_.erase(&call);
  if (calls_.empty()) engine().release(*this);
}

void Dialer::cancel(Cancellation which) {
  std::vector<Call*> chosen;
  for (const auto& [key, call] : calls_) {
    // Finding a route sends the server nothing.
    const bool allowed = which.effects_allowed || call->goal == Goal::route;
    if (allowed && which.selects(*call->operation)) chosen.push_back(call.get());
  }
  for (Call* call : chosen) {
    give_up(*call, Failure(asio::error::operation_aborted, "the connect was cancelled"));
  }
}

void Dialer::fail(const Failure& failure) {
  while (!calls_.empty()) give_up(*calls_.begin()->second, failure);
}

}  // namespace asio_rdma::detail
