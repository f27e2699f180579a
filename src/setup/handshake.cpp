#include "setup/handshake.hpp"

#include <cerrno>

#include "cm/cm_failures.hpp"
#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "device/device_facts.hpp"
#include "transfer/queue_sizes.hpp"

namespace asio_rdma::detail {

Handshake::Handshake(Engine& engine, Role role, State start)
    : engine_(engine), state_(start), tracer_(engine), role_(role), deadline_([this] {
        fail(verbs::explained([this] { return explain_timeout(limit_); }));
      }) {}

void Handshake::expect(SetupPlan plan, Clock::duration limit, Report report) {
  plan_ = std::move(plan);
  limit_ = limit;
  report_ = std::move(report);
  // A handshake can fail while the program holds it, if the device is removed.
  if (failure_) return this->report();
  engine_.deadlines().set(deadline_, expiry(Clock::now(), limit));
}

void Handshake::proceed(SetupPlan plan, Clock::duration limit, Report report) {
  expect(std::move(plan), limit, std::move(report));
  if (state_ == State::undecided) go_on({}, [this] { connect(); });
}

void Handshake::report() {
  deadline_.clear();
  if (report_) std::exchange(report_, nullptr)();
}

void Handshake::fail(const Failure& failure) {
  if (std::exchange(state_, State::failed) == State::failed) return;
  failure_ = failure;
  give_back();
  plan_.domain.reset();
  report();
}

void Handshake::reject(const PrivateData& /*data*/) {
  report_ = nullptr;
  fail(verbs::aborted("the handshake was cancelled"));
}

void Handshake::on_cm_event(verbs::CmEvent event) {
  // A blocked connect can last minutes, and a device's removal must not wait that long.
  if (pool_call_.is_pending() && event.type != RDMA_CM_EVENT_DEVICE_REMOVAL) {
    return held_events_.push_back(std::move(event));
  }
  take_event(event);
}

void Handshake::take_event(const verbs::CmEvent& event) try {
  if (event.type != RDMA_CM_EVENT_ADDR_CHANGE) awaits_peer_.clear();
  tracer_.event(event);
  if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
    fail(device_removed(id().device()->device->name));
  } else if (event.type == RDMA_CM_EVENT_DISCONNECTED ||
             (event.type == RDMA_CM_EVENT_REJECTED && state_ == State::established)) {
    // The peer did connect, and has left already. It may have sent messages.
    parts_->peer_has_left = true;
    establish();
  } else if (state_ != State::established) {
    on_event(event);
  }
} catch (...) {
  go_on(verbs::current_failure(), {});
}

void Handshake::go_on(const std::optional<Failure>& failure, const Then& then) {
  const std::optional<Failure> thrown = failure ? failure : failure_of(then);
  if (thrown && state_ != State::failed) on_failed_call(*thrown);
  while (!pool_call_.is_pending() && !held_events_.empty()) {
    const verbs::CmEvent event = std::move(held_events_.front());
    held_events_.erase(held_events_.begin());
    take_event(event);
  }
}

std::string Handshake::share_of_pool() const {
  return role_ == Role::server ? BlockingPool::this_machine_for_accepts
                               : BlockingPool::this_machine;
}

void Handshake::run_on_pool(const std::string& waits_for, Calls calls, Then then) {
  parts_->tracer = tracer_.for_pool();
  pool_call_.start(
      engine_, waits_for,
      [parts = parts_, calls = std::move(calls)] {
        const verbs::Observing scope = parts->tracer.observe();
        calls(*parts);
      },
      [this, then = std::move(then)](const std::optional<Failure>& failure) {
        tracer_.report_collected(parts_->tracer);
        if (failure) awaits_peer_.clear();
        go_on(failure, then);
      });
}

std::shared_ptr<Engine> Handshake::serving() const {
  return plan_.serving ? plan_.serving : engine_.shared_from_this();
}

void Handshake::run_with_serving_lock(void (Handshake::*step)()) {
  joint_call_.start(engine_, serving(),
                    [this, step] { go_on({}, [&] { std::invoke(step, this); }); });
}

void Handshake::adopt(std::shared_ptr<verbs::CmId> id) {
  auto parts = std::make_shared<Parts>();
  parts->role = role_;
  parts->id = std::move(id);
  engine_.cm_events().subscribe(*parts->id, *this);
  parts_ = std::move(parts);
}

void Handshake::open_device(Then then) {
  parts_->device = verbs::DeviceContext::find(id());
  const asio::ip::address local = to_endpoint(id().local_address()).address();
  const bool needs_scope =
      lacks_scope(local) || lacks_scope(to_endpoint(id().remote_address()).address());
  const auto needs_interface = [needs_scope](const Parts& parts) {
    return needs_scope ||
           (parts.role == Role::server && parts.device->behaviour().empty_read_is_unsafe);
  };
  if (parts_->device && !needs_interface(*parts_)) return then();
  const auto calls = [local, needs_interface](Parts& parts) {
    parts.device = verbs::DeviceContext::open(*parts.id);
    if (needs_interface(parts)) parts.interface = interface_of(local, parts.device.get());
  };
  run_on_pool(share_of_pool(), calls, std::move(then));
}

void Handshake::add_scope(unsigned interface) noexcept {
  info_.local.address(with_scope(info_.local.address(), interface));
  info_.remote.address(with_scope(info_.remote.address(), interface));
}

void Handshake::create_queue_pair(Then then) {
  // A listener does not pass this option on, and a route may have been given other options.
  set_ack_timeout(id(), plan_.options.tuning, tracer_);
  after_queue_pair_ = std::move(then);
  parts_->options = plan_.options;
  parts_->domain = plan_.domain;
  const auto reserve = [this] { run_with_serving_lock(&Handshake::reserve_completions); };
  if (parts_->domain || !plan_.options.shared_receive_queue) return reserve();
  run_on_pool(
      share_of_pool(), [](Parts& parts) { parts.domain = Domain::default_of(parts.device); },
      reserve);
}

void Handshake::reserve_completions() {
  {
    using Use = CompletionSource::Use;
    const verbs::Observing scope = tracer_.observe();
    auto queues =
        std::make_unique<Queues>(grant(plan_.options, detail::describe(*device()).limits()));
    if (plan_.options.shared_receive_queue) queues->share_receives(serving(), parts_->domain);
    queues->reserve_completions(serving(), device(), plan_.serving ? Use::shared : Use::movable);
    parts_->queues = std::move(queues);
  }
  run_on_pool(
      share_of_pool(),
      [protocol = plan_.protocol](Parts& parts) { make_queues(parts, protocol.get()); },
      [this] { run_with_serving_lock(&Handshake::expect_completions); });
}

void Handshake::make_queues(Parts& parts, const UpperLayer* protocol) {
  Queues& queues = *parts.queues;
  if (!parts.domain) {
    parts.domain = protocol ? protocol->domain_on(parts.device) : Domain::default_of(parts.device);
  }
  if (protocol != nullptr) {
    parts.memory = protocol->prepare(parts.domain);
    parts.options.private_data = parts.memory->hello();
    queues.use_receive_buffers(parts.domain, parts.memory->first_receives());
  } else {
    queues.pin_receive_buffers(parts.domain);
  }
  parts.tracer.call(
      "rdma_create_qp", [&] { queues.create_queue_pair(parts.id); },
      [&] { return queues.queue_pair()->describe(); });
  parts.tracer.state(*queues.queue_pair());
  if (queues.shares_receives()) return;
  parts.tracer.call(
      "ibv_post_recv", [&] { queues.post_receives(); },
      [&] {
        return std::to_string(queues.receives()->count()) + " buffers of " +
               std::to_string(queues.receives()->buffer_size()) + " bytes";
      });
}

// A client's data proves that the client has sent the handshake's last message, which may be lost.
// But that message gets time to come: if a disconnect follows rdma_notify closely, the kernel goes
// on repeating its reply, and rdma_destroy_id waits a minute.
void Handshake::expect_completions() {
  constexpr std::chrono::milliseconds wait_for_last_message{250};
  Queues& queues = *parts_->queues;
  queues.expect_completions();
  if (role_ == Role::server && behaviour().has_infiniband_handshake) {
    queues.after_next_completion(
        wait_for_last_message, [id = &id(), tracer = Tracer(*queues.engine(), tracer_)]() mutable {
          tracer.call("rdma_notify", [&] { id->notify_established(); });
        });
  }
  std::exchange(after_queue_pair_, nullptr)();
}

verbs::HandshakeParameters Handshake::own_parameters() const {
  // Where a READ checks what has arrived, the handshake may contain one too.
  const std::size_t least = behaviour().completion_is_local ? 1 : 0;
  const auto depth =
      static_cast<std::uint8_t>(std::max(parts_->queues->limits().read_depth, least));
  // A peer that is not told how many reads this end serves may send as many as its device allows.
  const auto served = behaviour().exchanges_read_depths
                          ? depth
                          : static_cast<std::uint8_t>(device()->attributes().max_qp_rd_atom);
  const Tuning& tuning = parts_->options.tuning;
  return {
      .private_data = std::string(parts_->options.private_data.view()),
      .responder_resources = served,
      .initiator_depth = depth,
      .retry_count = static_cast<std::uint8_t>(tuning.retry_count),
      .rnr_retry_count = static_cast<std::uint8_t>(tuning.peer_rnr_retry_count),
  };
}

std::string Handshake::describe(const verbs::HandshakeParameters& parameters) {
  return "private_data_len " + std::to_string(parameters.private_data.size()) +
         ", responder_resources " + std::to_string(parameters.responder_resources) +
         ", initiator_depth " + std::to_string(parameters.initiator_depth) + ", retry_count " +
         std::to_string(parameters.retry_count) + ", rnr_retry_count " +
         std::to_string(parameters.rnr_retry_count);
}

void Handshake::call_peer(Calls call) {
  has_called_peer_ = true;
  if (behaviour().handshake_calls_block) {
    run_on_pool(to_string(info_.remote), std::move(call), [] {});
    awaits_peer_ = to_string(info_.remote);
    return;
  }
  parts_->tracer = tracer_.for_pool();
  const std::optional<Failure> failure = failure_of([&] { call(*parts_); });
  tracer_.report_collected(parts_->tracer);
  go_on(failure, [] {});
}

void Handshake::establish() {
  if (state_ != State::connecting) return;
  state_ = State::established;
  go_on({}, [this] { on_established(); });
}

std::shared_ptr<Engine> Handshake::engine_for(const std::shared_ptr<Engine>& wanted) const {
  if (failure_) return engine_.shared_from_this();
  return parts_->queues->is_movable() ? wanted : parts_->queues->engine();
}

SetupResult Handshake::take_result(const std::shared_ptr<Engine>& wanted) {
  SetupResult result{.engine = engine_for(wanted), .info = info_};
  if (!failure_) {
    const auto thrown = failure_of([&] { result.established = hand_over(result.engine); });
    if (thrown) fail(*thrown);
  }
  result.failure = failure_;
  result.on_named_context = result.engine == wanted;
  return result;
}

Established Handshake::hand_over(const std::shared_ptr<Engine>& target) {
  static_cast<void>(target->executor());  // Throws if that context has ended.
  accept_wait_.reset();
  if (target.get() != &engine_) {
    if (parts_->queues->is_movable()) parts_->queues->move_to(target);
    tracer_.call("rdma_migrate_id", [&] { id().migrate(target->cm_events().channel()); });
  }
  engine_.cm_events().unsubscribe(id());
  parts_->tracer = tracer_;
  return std::move(*std::exchange(parts_, nullptr));
}

void Handshake::give_back() noexcept {
  retry_.clear();
  if (!parts_) return;
  accept_wait_.reset();
  held_events_.clear();
  engine_.cm_events().unsubscribe(id());
  destroy(std::exchange(parts_, nullptr));
}

// A stock peer that is idle keeps its share, so the wait has an end of its own.
bool Handshake::waits_for_memory(const Failure& failure) {
  constexpr std::chrono::milliseconds pause{100};
  // A server must answer within its client's head start, or would be taken for silent.
  const Clock::duration longest_wait =
      std::chrono::milliseconds(role_ == Role::server ? 1500 : 3000);
  if (failure.code() != error::locked_memory_limit || !plan_.protocol || !parts_ ||
      !verbs::pin_budget::is_recalled()) {
    return false;
  }
  const Clock::time_point now = Clock::now();
  if (last_retry_ == never)
    last_retry_ = now + std::min(longest_wait, (deadline_.time() - now) / 2);
  if (now >= last_retry_ || failure_of([this] { drop_queues(); })) return false;
  state_ = State::undecided;
  engine_.deadlines().set(retry_, now + pause);
  return true;
}

void Handshake::drop_queues() {
  auto fresh = std::make_shared<Parts>();
  fresh->role = role_;
  fresh->id = parts_->id;
  fresh->device = parts_->device;
  fresh->interface = parts_->interface;
  destroy(std::exchange(parts_, std::move(fresh)));
}

void Handshake::destroy(std::shared_ptr<Parts> parts) noexcept {
  joint_call_.abandon();
  const bool was_pending = pool_call_.is_pending();
  const bool is_shared_with_call = pool_call_.abandon();
  if (was_pending && !is_shared_with_call) awaits_peer_.clear();  // The peer was never called.

  const bool may_block = is_shared_with_call || !awaits_peer_.empty();
  const std::shared_ptr<Engine> home =
      parts->queues ? parts->queues->engine() : engine_.shared_from_this();
  if (may_block) trace_abandonment(is_shared_with_call);
  auto let_go = [parts = std::move(parts), may_block, waits_for = std::exchange(awaits_peer_, {}),
                 tracer = Tracer(engine_, tracer_)]() mutable {
    const verbs::Observing scope = tracer.observe();
    if (!may_block) return parts.reset();
    if (parts->queues) parts->queues->detach();
    BlockingPool::instance().discard(waits_for, std::move(parts));
  };
  // A std::function would need memory.
  home.get() == &engine_ ? let_go() : engine_.with_engine(home, std::move(let_go));
}

void Handshake::trace_abandonment(bool is_in_call) noexcept {
  if (!tracer_.is_on()) return;
  failure_of([&] {
    if (!awaits_peer_.empty() && is_in_call) {
      tracer_.on_call(role_ == Role::client ? "rdma_connect" : "rdma_accept", {}, ECANCELED,
                      "given up before its result was known");
    }
    if (!awaits_peer_.empty()) tracer_.note_later_call("ibv_destroy_qp");
    tracer_.note_later_call("rdma_destroy_id");
  });
}

}  // namespace asio_rdma::detail
