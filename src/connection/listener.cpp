#include "connection/listener.hpp"

#include <algorithm>

#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "internals.hpp"

namespace asio_rdma::detail {
namespace {

constexpr std::size_t max_waiting_requests = 1024;

// A client that stalls its handshake holds up the others this long. Then more are accepted beside
// it, ahead of the program's asking, but only so many, since each pins its receive buffers.
constexpr std::chrono::milliseconds patience{200};
constexpr std::size_t most_handshakes_ahead = 8;

/// Whether the client is to blame, so that the program need not hear of it.
bool client_failed(error_code error) noexcept {
  return error == asio::error::connection_aborted || error == asio::error::timed_out ||
         error == error::device_removed || error == error::not_a_stream;
}

}  // namespace

Listener::Listener(const IoExecutor& io, const ConnectionOptions& options)
    : IoObject(Engine::of(io.executor)),
      io_(io),
      options_(options),
      tracer_(engine()),
      patience_([this] { lose_patience(); }),
      unclaimed_([this] { drop_unclaimed(); }) {}

void Listener::listen(const Endpoint& endpoint) {
  validate(options_, PrivateData::max_accept_size);
  local_ = {unmapped(endpoint.address()), endpoint.port()};
  const ListenSettings settings{
      .backlog = max_waiting_requests,
      .type_of_service = static_cast<std::uint8_t>(options_.tuning.type_of_service)};
  ids_ = listen_at(local_, settings, engine().cm_events().channel(), tracer_);
  local_.port(to_endpoint(ids_.front()->local_address()).port());
  engine().retain(*this);
  for (const auto& id : ids_) engine().cm_events().subscribe(*id, share(this));
}

void Listener::start_accept(ConnectOperation& operation, const IoExecutor& serving) {
  std::shared_ptr<Engine> serving_engine = engine_for(operation, serving);
  const Lock lock = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  serves_other_contexts_ = serves_other_contexts_ || serving_engine != shared_engine();
  accepts_.push_back({&operation, serving, std::move(serving_engine)});
  match();
}

void Listener::start_next_request(RequestOperation& operation) {
  const Lock lock = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  request_operations_.push(operation);
  match();
}

void Listener::on_cm_event(verbs::CmEvent event) {
  if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) return on_request(std::move(event));
  tracer_.event(event);
  if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) fail(device_removed("the listener's device"));
}

void Listener::on_request(verbs::CmEvent event) {
  auto handshake = Handshake::for_request(shared_engine(), std::move(event));
  // The kernel's backlog counts only the requests that we have not fetched.
  if (waiting_.size() >= max_waiting_requests || !admits(local_, handshake->description().remote)) {
    return handshake->reject({});
  }
  waiting_.push_back(std::move(handshake));
  match();
}

void Listener::on_outcome(Handshake& handshake) {
  const auto found = std::find_if(under_way_.begin(), under_way_.end(),
                                  [&](const auto& each) { return each.get() == &handshake; });
  if (!client_failed(handshake.error())) finished_.push_back(*found);
  under_way_.erase(found);
  match();
}

void Listener::match() {
  hand_out_requests();
  hand_out_connections();
  begin_handshakes();
}

void Listener::hand_out_requests() {
  while (!request_operations_.empty() && !waiting_.empty()) {
    const std::shared_ptr<Handshake> handshake = std::move(waiting_.front());
    waiting_.pop_front();
    if (handshake->failure()) continue;

    RequestOperation& operation = request_operations_.front();
    error_code error;
    verbs::capture(error,
                   [&] { handshake->lend_to(Internals::setup(operation.result), io_, options_); });
    if (error) handshake->reject({});
    if (!client_failed(error)) complete(request_operations_.pop(), error);
  }
}

void Listener::hand_out_connections() {
  std::erase_if(finished_, [&](const std::shared_ptr<Handshake>& handshake) {
    // A connection's queues are tied to the context that it was begun for.
    const auto accept = std::find_if(accepts_.begin(), accepts_.end(), [&](const Accept& each) {
      return handshake->failure() || each.engine.get() == handshake->serving_engine();
    });
    if (accept == accepts_.end()) return false;
    accept->operation->result = handshake->take_connection(accept->io);
    complete(*accept->operation, handshake->error());
    accepts_.erase(accept);
    return true;
  });

  // If the program keeps asking for other contexts, those clients must not wait for ever.
  if (finished_.empty()) {
    unclaimed_.clear();
  } else if (!accepts_.empty() && !unclaimed_.is_set()) {
    engine().deadlines().set(unclaimed_, expiry(Clock::now(), options_.connect_timeout));
  }
}

void Listener::begin_handshakes() {
  if (under_way_.empty()) {
    handshakes_ahead_ = 0;
    patience_.clear();
  }
  if (accepts_.empty()) return;

  while (!waiting_.empty() && under_way_.size() < accepts_.size() + handshakes_ahead_) {
    const Accept& accept = accepts_[under_way_.size() % accepts_.size()];
    under_way_.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
    under_way_.back()->use_layer(layer_);
    under_way_.back()->accept(options_, accept.engine,
                              [this](Handshake& done) { on_outcome(done); });
  }
  if (!waiting_.empty() && handshakes_ahead_ < most_handshakes_ahead && !patience_.is_set()) {
    engine().deadlines().set(patience_, Clock::now() + patience);
  }
}

void Listener::lose_patience() {
  // Only while the program asks for one context is it known where a spare connection will go.
  handshakes_ahead_ = serves_other_contexts_ ? handshakes_ahead_ + 1 : most_handshakes_ahead;
  match();
}

void Listener::drop_unclaimed() {
  for (const auto& handshake : std::exchange(finished_, {})) handshake->abort();
}

void Listener::cancel(Cancellation which) {
  cancel_in(request_operations_, which);
  std::erase_if(accepts_, [&](const Accept& accept) {
    if (!which.selects(*accept.operation)) return false;
    complete(*accept.operation, asio::error::operation_aborted);
    return true;
  });
}

void Listener::stop(error_code for_pending, error_code for_later) {
  stopped_ = for_later;
  if (ids_.empty()) return;
  patience_.clear();
  unclaimed_.clear();
  complete_all(request_operations_, for_pending);
  for (const Accept& accept : std::exchange(accepts_, {})) complete(*accept.operation, for_pending);
  for (const auto& handshake : std::exchange(waiting_, {})) handshake->reject({});
  for (const auto& handshake : std::exchange(under_way_, {})) handshake->abort();
  drop_unclaimed();
  for (auto& id : std::exchange(ids_, {})) {
    engine().cm_events().unsubscribe(*id);
    tracer_.call("rdma_destroy_id", [&] { id.reset(); });
  }
  engine().release(*this);
}

}  // namespace asio_rdma::detail
