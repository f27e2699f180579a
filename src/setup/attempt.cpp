#include "setup/attempt.hpp"

#include <cerrno>

#include "device/addresses.hpp"
#include "device/device_facts.hpp"
#include "transfer/queue_sizes.hpp"

namespace asio_rdma::detail {
namespace {

void pin_memory(Attempt::Parts& parts, const HandshakeProtocol* protocol) {
  if (!parts.domain) {
    parts.domain = protocol ? protocol->domain_on(parts.device) : Domain::default_of(parts.device);
  }
  if (protocol != nullptr) {
    parts.memory = protocol->prepare(parts.domain);
    parts.options.private_data = parts.memory->hello();
  }
  parts.queues->pin_receive_buffers(parts.domain);
}

}  // namespace

Attempt::Attempt(Engine& engine, Owner& owner, Tracer& tracer, std::shared_ptr<verbs::CmId> id,
                 Role role)
    : engine_(engine), owner_(owner), tracer_(tracer), parts_(std::make_shared<Parts>()) {
  parts_->role = role;
  parts_->id = std::move(id);
  engine_.cm_events().subscribe(*parts_->id, *this);
}

Attempt::~Attempt() {
  if (!parts_) return;
  accept_wait_.reset();
  engine_.cm_events().unsubscribe(id());
  give_back(std::move(parts_));
}

void Attempt::open_device(Then then) {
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
  run_on_pool(BlockingPool::this_machine, calls, std::move(then));
}

void Attempt::make_queues(const SetupPlan& plan, Calls calls, Then then) {
  parts_->options = plan.options;
  parts_->domain = plan.domain;
  const bool shares_receives = plan.options.shared_receive_queue;
  if (shares_receives && !plan.domain) {
    return run_on_pool(
        BlockingPool::this_machine,
        [](Parts& parts) { parts.domain = Domain::default_of(parts.device); },
        [this, plan = plan, calls, then]() mutable {
          plan.domain = parts_->domain;
          make_queues(plan, calls, then);
        });
  }

  const std::shared_ptr<Engine> serving = plan.serving ? plan.serving : engine_.shared_from_this();
  const auto use = plan.serving ? CompletionSource::Use::shared : CompletionSource::Use::movable;
  const auto reserve = [serving, use, shares_receives](Parts& parts) {
    auto queues = std::make_unique<Queues>(grant(parts.options, describe(*parts.device).limits()));
    if (shares_receives) queues->share_receives(serving, parts.domain);
    queues->reserve_completions(serving, parts.device, use);
    parts.queues = std::move(queues);
  };
  const auto create = [protocol = plan.protocol, calls = std::move(calls)](Parts& parts) {
    pin_memory(parts, protocol.get());
    calls(parts);
  };
  run_with_serving_lock(serving, reserve, [this, serving, create, then = std::move(then)] {
    run_on_pool(BlockingPool::this_machine, create, [this, serving, then] {
      run_with_serving_lock(
          serving, [this](Parts& parts) { expect_completions(parts); }, then);
    });
  });
}

// A client's message proves that it has sent the handshake's last one, which may be lost. But that
// one gets time to come: if a disconnect follows rdma_notify closely, the kernel goes on repeating
// its reply, and rdma_destroy_id waits a minute for that.
void Attempt::expect_completions(Parts& parts) const {
  constexpr std::chrono::milliseconds wait_for_last_message{250};
  parts.queues->expect_completions();
  if (parts.role == Role::client || !behaviour().has_infiniband_handshake) return;
  parts.queues->after_next_completion(
      wait_for_last_message,
      [id = parts.id.get(), tracer = Tracer(*parts.queues->engine(), tracer_)]() mutable {
        tracer.call("rdma_notify", [&] { id->notify_established(); });
      });
}

void Attempt::call_peer(const Endpoint& peer, Calls call, Then then) {
  if (behaviour().handshake_calls_block) {
    run_on_pool(to_string(peer), std::move(call), std::move(then));
    awaits_peer_ = to_string(peer);
    return;
  }
  parts_->tracer = tracer_.for_pool();
  const std::optional<Failure> failure = failure_of([&] { call(*parts_); });
  tracer_.report_collected(parts_->tracer);
  go_on(failure, then);
}

void Attempt::await_servers_accept(Then then) {
  accept_wait_.emplace(*parts_->queues, tracer_, std::move(then));
}

void Attempt::run_on_pool(const std::string& waits_for, Calls calls, Then then) {
  parts_->tracer = tracer_.for_pool();
  call_.start(
      engine_, waits_for,
      [parts = parts_, calls = std::move(calls)] {
        const verbs::Observing scope = parts->tracer.observe();
        calls(*parts);
      },
      [this, then = std::move(then)](const std::optional<Failure>& failure) {
        tracer_.report_collected(parts_->tracer);
        if (failure) note_answer();
        go_on(failure, then);
      });
}

void Attempt::run_with_serving_lock(const std::shared_ptr<Engine>& serving, Calls calls,
                                    Then then) {
  engine_.with_engine(serving, [this, weak = std::weak_ptr(parts_), calls = std::move(calls),
                                then = std::move(then)] {
    Parts* const parts = weak.lock().get();
    if (parts == nullptr || parts->abandoned) return;
    const std::optional<Failure> failure = failure_of([&] {
      const verbs::Observing scope = tracer_.observe();
      calls(*parts);
    });
    go_on(failure, then);
  });
}

// The owner may destroy this object in any of its calls.
void Attempt::go_on(const std::optional<Failure>& failure, const Then& then) {
  Owner& owner = owner_;
  const std::weak_ptr<Parts> weak = parts_;
  const auto is_wanted = [&] {
    const std::shared_ptr<Parts> parts = weak.lock();
    return parts && !parts->abandoned;
  };
  if (const auto thrown = failure ? failure : failure_of(then)) owner.on_failed_call(*thrown);
  while (is_wanted() && !call_.is_pending() && !held_events_.empty()) {
    verbs::CmEvent event = std::move(held_events_.front());
    held_events_.erase(held_events_.begin());
    owner.on_event(std::move(event));
  }
}

void Attempt::on_cm_event(verbs::CmEvent event) {
  // A blocked connect can last minutes, and a device's removal must not wait that long.
  if (call_.is_pending() && event.type != RDMA_CM_EVENT_DEVICE_REMOVAL) {
    return held_events_.push_back(std::move(event));
  }
  owner_.on_event(std::move(event));
}

void Attempt::drop_queues() {
  auto fresh = std::make_shared<Parts>();
  fresh->role = parts_->role;
  fresh->id = parts_->id;
  fresh->device = parts_->device;
  give_back(std::exchange(parts_, std::move(fresh)));
}

const std::shared_ptr<Engine>& Attempt::engine_for(
    const std::shared_ptr<Engine>& wanted) const noexcept {
  return parts_->queues->is_movable() ? wanted : parts_->queues->engine();
}

Established Attempt::hand_over(const std::shared_ptr<Engine>& target) {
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

void Attempt::give_back(std::shared_ptr<Parts> parts) noexcept {
  const bool was_pending = call_.is_pending();
  const bool is_shared_with_call = call_.abandon();
  if (was_pending && !is_shared_with_call) note_answer();  // The peer was never called.
  parts->abandoned = true;

  const bool may_block = is_shared_with_call || !awaits_peer_.empty();
  const std::shared_ptr<Engine> serving =
      parts->queues ? parts->queues->engine() : engine_.shared_from_this();
  if (may_block) trace_abandonment(parts->role, is_shared_with_call);
  engine_.with_engine(serving, [parts = std::move(parts), may_block, waits_for = awaits_peer_,
                                tracer = Tracer(engine_, tracer_)]() mutable {
    const verbs::Observing scope = tracer.observe();
    if (!may_block) return parts.reset();
    if (parts->queues) parts->queues->detach();
    BlockingPool::instance().discard(waits_for, std::move(parts));
  });
}

void Attempt::trace_abandonment(Role role, bool is_in_call) noexcept {
  if (!tracer_.is_on()) return;
  failure_of([&] {
    if (!awaits_peer_.empty() && is_in_call) {
      tracer_.on_call(role == Role::client ? "rdma_connect" : "rdma_accept", {}, ECANCELED,
                      "given up before its result was known");
    }
    if (!awaits_peer_.empty()) tracer_.note_later_call("ibv_destroy_qp");
    tracer_.note_later_call("rdma_destroy_id");
  });
}

}  // namespace asio_rdma::detail
