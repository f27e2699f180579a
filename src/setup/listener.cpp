#include "setup/listener.hpp"

#include <unistd.h>

#include "cm/cm_failures.hpp"
#include "device/addresses.hpp"

namespace asio_rdma::detail {
namespace {

constexpr std::size_t max_waiting_requests = 1024;

Backlog backlog_for(const SetupPlan& plan) {
  const ConnectionOptions& options = plan.options;
  // Wishes can be absurd, since a device lowers them.
  const std::size_t receives = std::min<std::size_t>(options.receive_depth, 1U << 20) *
                               std::min<std::size_t>(options.receive_buffer_size, 1U << 31);
  // A handshake whose context is not known yet takes a descriptor.
  BacklogOptions bounds = options.backlog;
  bounds.max_handshakes =
      std::min(bounds.max_handshakes, static_cast<std::size_t>(getdtablesize()) / 4);
  const std::size_t own_receives = options.shared_receive_queue ? 0 : receives;
  return {bounds, plan.protocol ? plan.protocol->pinned_bytes() : own_receives,
          verbs::pin_budget::limit()};
}

}  // namespace

Listener::Listener(IoObject& owner, const Endpoint& local, Listening& listening)
    : owner_(owner),
      listening_(listening),
      plan_(listening.plan),
      tracer_(owner.engine()),
      backlog_(backlog_for(plan_)),
      ask_again_([this] { owner_.request_visit(); }),
      ids_(owner, *this, tracer_, local, listening.is_v6_only, [this](const Endpoint& endpoint) {
        return ServerHandshake::listen(owner_.engine(), endpoint, max_waiting_requests,
                                       plan_.options.tuning, tracer_);
      }) {}

Listener::~Listener() {
  for (const Client& client : waiting_) client.handshake->reject({});
}

void Listener::on_cm_event(verbs::CmEvent event) {
  if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
    // Without memory for the request, dropping it rejects the client.
    failure_of([&] { on_request(std::move(event)); });
    return;
  }
  tracer_.event(event);
  if (event.type == RDMA_CM_EVENT_ADDR_CHANGE) return ids_.note_address_change();
  if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
    on_cm_failure(device_removed("the listener's device"));
  }
}

void Listener::on_cm_failure(const Failure& failure) {
  failure_ = failure;
  owner_.request_visit();
}

void Listener::on_request(verbs::CmEvent event) {
  const bool has_moved = ids_.is_left_behind_by(*event.request);
  if (has_moved) ids_.note_address_change();
  // The kernel's backlog counts only the requests that we have not fetched.
  const bool has_room = waiting_.size() < max_waiting_requests;
  bool is_admitted = !has_moved && has_room;
  const auto failure =
      failure_of([&] { is_admitted = is_admitted && admits(local_endpoint(), *event.request); });
  auto handshake = std::make_unique<ServerHandshake>(owner_.engine(), std::move(event));
  handshake->add_scope(scope_of(local_endpoint().address()));
  if (!is_admitted) {
    ++listening_.statistics.refused_otherwise;
    if (has_room || !plan_.protocol) return handshake->reject({});
    note_no_room_for(*handshake);
    return handshake->reject(rejection_for_lack_of("backlog"));
  }
  if (failure) handshake->fail(*failure);
  waiting_.push_back({std::move(handshake)});
  waiting_.back().handshake->open_device([this] { owner_.request_visit(); });
}

void Listener::advance(const Demand& demand) {
  // Failures must not fill the backlog of a server that has paused. One is kept, to report.
  if (demand.accepts == 0) {
    finished_.remove_if([is_first = true](const Client& client) mutable {
      const ServerHandshake& handshake = *client.handshake;
      return handshake.client_is_at_fault() ||
             (handshake.failure() && !std::exchange(is_first, false));
    });
  }
  for (;;) {
    const Backlog::Decision decision = backlog_.decide(load_for(demand), Clock::now());
    switch (decision.step) {
      case Backlog::Step::wait:
        return owner_.engine().deadlines().set(ask_again_, decision.ask_again);
      case Backlog::Step::evict_oldest:
        under_way_.pop_front();
        ++listening_.statistics.timed_out;
        lacks_room_ = false;
        break;
      case Backlog::Step::begin_newest:
        if (waiting_.back().handshake->has_device_or_failure()) {
          begin_handshake(std::prev(waiting_.end()), demand);
          break;
        }
        [[fallthrough]];
      case Backlog::Step::begin_oldest:
        begin_handshake(waiting_.begin(), demand);
    }
  }
}

Backlog::Load Listener::load_for(const Demand& demand) const noexcept {
  const bool is_ready = !waiting_.empty() && waiting_.front().handshake->has_device_or_failure();
  return {
      .accepts = demand.accepts,
      .waiting_requests = is_ready ? waiting_.size() : 0,
      .handshakes = under_way_.size(),
      .connections = finished_.size(),
      .oldest_began = under_way_.empty() ? never : under_way_.front().began,
      .is_preparing = preparing_ != nullptr,
      .lacks_room = lacks_room_,
      .program_takes_requests = program_takes_requests_,
      .runs_ahead = plan_.protocol != nullptr,
      .most_held = listening_.backlog,
  };
}

void Listener::begin_handshake(Clients::iterator client, const Demand& demand) {
  const std::size_t held = under_way_.size() + finished_.size();
  SetupPlan plan = plan_;
  plan.serving = held < demand.accepts ? demand.serving : demand.serving_ahead;
  lacks_room_ = false;
  client->began = Clock::now();
  under_way_.splice(under_way_.end(), waiting_, client);

  ServerHandshake& handshake = *client->handshake;
  preparing_ = &handshake;
  handshake.notify_reply([this] {
    preparing_ = nullptr;
    owner_.request_visit();
  });
  // Room that only the backlog has used up comes free again, and the client can wait for that.
  const auto holds_room = [](const Client& each) { return !each.handshake->failure(); };
  const bool may_wait = under_way_.size() > 1 || std::ranges::any_of(finished_, holds_room);
  handshake.allow_postponing(!may_wait ? Handshake::Report() : [this, client] {
    lacks_room_ = true;
    move(client, waiting_, waiting_.begin());
  });
  handshake.proceed(std::move(plan), plan_.options.connect_timeout,
                    [this, client] { on_handshake_end(client); });
}

void Listener::on_handshake_end(Clients::iterator client) {
  const ServerHandshake& handshake = *client->handshake;
  const error_code error = handshake.failure() ? handshake.failure()->code() : error_code();
  AcceptorStatistics& statistics = listening_.statistics;
  if (!error) {
    backlog_.note_established(client->began);
  } else if (error == error::locked_memory_limit) {
    ++statistics.refused_for_memory;
  } else if (error == asio::error::timed_out) {
    ++statistics.timed_out;
  } else if (error != asio::error::connection_aborted) {
    ++statistics.refused_otherwise;
  }
  if (handshake.lacked_room()) note_no_room_for(handshake);
  lacks_room_ = false;
  backlog_.note_handshake_ended(Clock::now());
  move(client, finished_, finished_.end());
}

void Listener::note_no_room_for(const ServerHandshake& client) noexcept {
  failure_of([&] { listening_.refused.add(client.info().remote.address()); });
}

void Listener::move(Clients::iterator client, Clients& to, Clients::iterator before) {
  if (preparing_ == client->handshake.get()) preparing_ = nullptr;
  to.splice(before, under_way_, client);
  owner_.request_visit();
}

std::unique_ptr<ServerHandshake> Listener::take_request() {
  program_takes_requests_ = true;
  while (!waiting_.empty() && waiting_.front().handshake->has_device_or_failure()) {
    std::unique_ptr<ServerHandshake> handshake = std::move(waiting_.front().handshake);
    waiting_.pop_front();
    if (!handshake->client_is_at_fault()) return handshake;
  }
  return nullptr;
}

bool Listener::has_client() {
  while (!finished_.empty() && finished_.front().handshake->client_is_at_fault()) {
    finished_.pop_front();
  }
  return !finished_.empty();
}

std::shared_ptr<Engine> Listener::engine_of_next(const std::shared_ptr<Engine>& wanted) {
  return has_client() ? finished_.front().handshake->engine_for(wanted) : nullptr;
}

std::optional<SetupResult> Listener::take_client(const std::shared_ptr<Engine>& wanted) {
  const std::unique_ptr<ServerHandshake> handshake = std::move(finished_.front().handshake);
  finished_.pop_front();
  return handshake->take_result(wanted);
}

}  // namespace asio_rdma::detail
