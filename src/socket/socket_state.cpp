#include "socket/socket_state.hpp"

namespace asio_rdma::detail {
namespace {

bool is_control(OperationKind kind) noexcept {
  return kind == OperationKind::connect || kind == OperationKind::disconnect;
}

}  // namespace

SocketState::SocketState(std::shared_ptr<Engine> engine,
                         std::shared_ptr<const CarrierFactory> factory, SocketOptions options)
    : IoObject(std::move(engine)),
      factory_(std::move(factory)),
      options_(std::move(options)),
      deadline_([this] { on_deadline(); }),
      lingering_(*this) {}

void SocketState::open(OpenedSocket opened) {
  opened_.emplace(std::move(opened));
  phase_ = Phase::unconnected;
  set_options(options_);
}

void SocketState::start_connect(Operation& operation, Destination server, Clock::time_point expiry,
                                Endpoint* chosen) {
  operation.kind = OperationKind::connect;
  const Lock held = begin(operation);
  retain();
  phase_ = Phase::connecting;
  control_operation_ = &operation;
  control_expiry_ = expiry;
  if (has_expired(expiry)) return;
  chosen_ = chosen;
  if (opened_ && opened_->is_bound()) {
    server.source = opened_->local_endpoint().address();
    server.source_port = opened_->local_endpoint().port();
  }
  const auto failure = failure_of([&] {
    const SetupPlan plan{.options = factory_->settings().connection, .protocol = factory_};
    FallbackOptions fallback = factory_->settings().fallback;
    if (opened_ && opened_->uses_only_tcp()) fallback.policy = TransportPolicy::tcp_only;
    connecting_ =
        std::make_unique<TransportRace>(*this, std::move(server), plan, fallback,
                                        opened_ ? opened_->take_tcp_socket() : TcpSocket());
  });
  failure ? end_connect(*failure) : connecting_->start();
}

[[gnu::noinline]] void SocketState::go_on_connecting() {
  std::optional<SetupResult> result = connecting_->advance();
  if (!result) return;
  if (chosen_ != nullptr && !result->failure) {
    *chosen_ = connecting_->name_for(result->info.remote);
  }
  connecting_.reset();
  Operation& operation = *control_operation_;
  // First, so that its handler runs before those of the transfers that waited for it.
  complete_control({});
  operation.error = adopt(std::move(*result));
}

void SocketState::end_connect(const Failure& failure) {
  std::optional<OpenedSocket> kept = std::exchange(opened_, std::nullopt);
  end(failure);
  if (!kept) return;
  opened_ = std::move(kept);
  phase_ = Phase::unconnected;
}

void SocketState::start_carrier(SetupResult& result) {
  if (result.tcp) {
    TcpSocket tcp(std::move(result.tcp));
    tcp.tune(factory_->settings().connection);
    carrier_ = factory_->start_on_tcp(queues_, std::move(tcp));
    fallback_reason_ = result.fallback_reason;
  } else {
    carrier_ = factory_->start(queues_, std::move(*result.established));
  }
  opened_.reset();
  carrier_->apply(options_);
}

void SocketState::set_options(const SocketOptions& options) {
  options_ = options;
  if (phase_ == Phase::open && !carrier_->has_ended()) {
    carrier_->apply(options_);
    request_visit();
  } else if (tcp_socket() != nullptr) {
    tcp_socket()->set_options(options_);
  }
}

error_code SocketState::adopt(SetupResult result) {
  retain();
  if (!result.failure) {
    info_ = std::move(result.info);
    result.failure = failure_of([&] { start_carrier(result); });
  }
  if (result.failure) {
    info_ = {};
    end_connect(*result.failure);
    return result.failure->code();
  }
  phase_ = Phase::open;
  request_visit();
  return {};
}

void SocketState::start_read(Transfer& operation) { start_transfer(operation, queues_.reads); }

void SocketState::start_write(Transfer& operation) {
  operation.kind = OperationKind::write;
  start_transfer(operation, queues_.writes);
}

void SocketState::start_transfer(Transfer& operation, PendingTransfers& direction) {
  const Lock held = begin(operation);
  if (phase_ != Phase::open && !waits_for_connect(operation)) return;
  const bool is_write = &direction == &queues_.writes;
  // Nobody may have looked since the last blocking call, unless a handler runs.
  const bool polls_first = operation.is_blocking() && !engine().is_in_handlers();
  if (polls_first && carrier_) carrier_->poll();
  if (is_write && direction.empty() && carrier_ && !direction.error_of_later_ones() &&
      (operation.expiry == never || operation.expiry > Clock::now()) &&
      carrier_->write_directly(operation)) {
    operation.is_simple = true;
    return direction.complete(operation);
  }
  if (direction.error_of_later_ones()) return complete(operation, direction.error_of_later_ones());
  direction.append(operation);
  if (operation.expiry != never && has_expired(operation.expiry)) return;
  if (!carrier_) return;
  if (operation.is_blocking() && !polls_first) carrier_->poll();
  is_write ? carrier_->on_new_write() : carrier_->on_new_read();
}

// As on TCP. Any other operation is completed here.
[[gnu::noinline]] bool SocketState::waits_for_connect(Transfer& operation) {
  if (phase_ == Phase::connecting) return true;
  const error_code unconnected = operation.kind == OperationKind::write
                                     ? asio::error::broken_pipe
                                     : asio::error::not_connected;
  complete(operation, phase_ == Phase::unconnected ? unconnected : asio::error::bad_descriptor);
  return false;
}

void SocketState::await(Operation& operation, bool may_block) {
  if (!may_block && operation.ticket != 0) await_without_blocking(operation);
  IoObject::await(operation);
  if (operation.kind != OperationKind::write || !carrier_ || !carrier_->has_unposted_bytes())
    return;
  engine().blocked_threads().wait_until([this] { return !carrier_->has_unposted_bytes(); }, this);
}

// A message that has begun to move is given up only if the peer does not answer. Each send that is
// given up doubles that wait, so a peer that looks seldom still gets the message in the end.
void SocketState::await_without_blocking(Operation& operation) {
  constexpr std::chrono::milliseconds wait_for_answer{20};
  constexpr unsigned most_doublings = 8;
  // A larger one waits for the peer's program, which no patience would change.
  const bool is_small_send = operation.kind == OperationKind::write &&
                             static_cast<Transfer&>(operation).size <= settings().send_buffer_size;
  await_until(operation, Clock::now());
  bool has_begun = false;
  while (operation.ticket != 0) {
    if (operation.is_taken) {
      has_begun = true;
      const std::uint64_t before = carrier_->progress();
      const unsigned factor = is_small_send ? 1U << abandoned_sends_ : 1;
      if (await_until(operation, Clock::now() + factor * wait_for_answer)) break;
      if (carrier_->progress() != before) continue;
    }
    refuse_to_block(operation);
    if (operation.ticket == 0) break;
    // The cancellation may still take effect.
    if (await_until(operation, Clock::now() + wait_for_answer) && is_open() &&
        operation.error == asio::error::operation_aborted) {
      operation.error = asio::error::would_block;
    }
  }
  if (is_small_send && has_begun) {
    abandoned_sends_ = operation.error ? std::min(abandoned_sends_ + 1, most_doublings) : 0;
  }
}

int SocketState::release_descriptor() {
  if (!is_open()) throw Failure(asio::error::bad_descriptor, "release");
  if (tcp_socket() == nullptr) {
    throw Failure(asio::error::operation_not_supported, "RDMA has no descriptor to release");
  }
  TcpSocket tcp = carrier_ ? carrier_->release_tcp_socket() : opened_->take_tcp_socket();
  finish(asio::error::operation_aborted);
  return tcp.give_to_program();
}

void SocketState::complete_at_once(Operation& operation) {
  const Lock held = begin(operation);
  complete(operation);
}

void SocketState::start_close(Operation& operation, Clock::time_point expiry) {
  operation.kind = OperationKind::disconnect;
  const Lock held = begin(operation);
  if (!is_open()) return complete(operation, asio::error::bad_descriptor);
  begin_closing();
  if (phase_ == Phase::closed) return complete(operation);
  control_operation_ = &operation;
  control_expiry_ = expiry;
  if (!has_expired(expiry)) on_visit();
}

error_code SocketState::shut_down(asio::socket_base::shutdown_type what) {
  if (phase_ <= Phase::connecting) return asio::error::not_connected;
  if (phase_ != Phase::open) return asio::error::bad_descriptor;
  carrier_->shut_down(what);
  on_visit();
  return {};
}

void SocketState::on_visit() {
  if (phase_ == Phase::open || phase_ == Phase::lingering) carrier_->advance();
  if (phase_ == Phase::open && !deadline_is_due_) return;
  if (connecting_) go_on_connecting();
  if (phase_ == Phase::lingering && carrier_->has_ended()) finish(carrier_->outcome_of_close());
  if (std::exchange(deadline_is_due_, false)) expire(Clock::now());
}

void SocketState::close() {
  if (phase_ == Phase::lingering) complete_control(asio::error::operation_aborted);
  begin_closing();
  if (phase_ == Phase::lingering) carrier_->abort_pending();
  on_visit();
}

void SocketState::begin_closing() {
  if (phase_ <= Phase::connecting) return finish(asio::error::operation_aborted);
  if (phase_ != Phase::open) return;
  phase_ = Phase::lingering;
  lingering_.set(true);
  carrier_->close();
  check_linger();
  if (next_linger_look_ < deadline_.time()) engine().deadlines().set(deadline_, next_linger_look_);
}

void SocketState::check_linger() {
  next_linger_look_ = StallDetector::next_look(factory_->settings().linger);
  if (!linger_stall_.look(carrier_->progress())) return;
  const Failure failure = verbs::explained([this] {
    return Failure(asio::error::timed_out,
                   std::to_string(carrier_->undelivered_bytes()) +
                       " bytes were still undelivered after " +
                       to_string(factory_->settings().linger) +
                       " without progress (linger); the peer may not be reading");
  });
  carrier_->leave_to_kernel(failure);
  end(failure);
}

// After a fork, the other process may be going on with the connection.
void SocketState::wind_up(const Failure& failure) {
  tcp_socket() != nullptr&& tcp_socket()->fork_mark().is_shared() ? fail(failure) : close();
}

void SocketState::abort(std::string reason) {
  if (!reason.empty()) diagnostic_ = std::move(reason);
  end(verbs::aborted("the socket was aborted"));
}

void SocketState::fail(const Failure& failure) {
  if (carrier_) carrier_->leave_to_kernel(failure);
  if (phase_ != Phase::open) return end(failure);
  carrier_->abort(failure);
  request_visit();
  deadline_.clear();
  release();
}

void SocketState::end(const Failure& failure) {
  if (phase_ == Phase::closed) return;
  if (carrier_) {
    queues_.reads.complete_waiting(failure.code());
    queues_.writes.complete_waiting(failure.code());
    carrier_->abort(failure);
  } else if (failure.code() != asio::error::operation_aborted) {
    diagnostic_ = failure.what();
  }
  finish(failure.code());
}

void SocketState::finish(error_code outcome) {
  phase_ = Phase::closed;
  opened_.reset();
  connecting_.reset();
  complete_control(outcome);
  const error_code for_transfers = outcome ? outcome : asio::error::operation_aborted;
  queues_.reads.complete_waiting(for_transfers);
  queues_.writes.complete_waiting(for_transfers);
  deadline_.clear();
  lingering_.set(false);
  release();
}

void SocketState::complete_control(error_code outcome) noexcept {
  if (control_operation_ == nullptr) return;
  queues_.writes.complete(*std::exchange(control_operation_, nullptr), outcome);
}

void SocketState::cancel(Cancellation which) {
  if (which.only == nullptr) {
    queues_.reads.complete_waiting(asio::error::operation_aborted);
    queues_.writes.complete_waiting(asio::error::operation_aborted);
  } else if (!is_control(which.only->kind) && !static_cast<Transfer*>(which.only)->is_taken) {
    auto& operation = static_cast<Transfer&>(*which.only);
    (operation.kind == OperationKind::write ? queues_.writes : queues_.reads).cancel(operation);
    return request_visit();
  }
  if (control_operation_ != nullptr && which.selects(*control_operation_)) {
    if (which.effects_allowed && phase_ == Phase::connecting) {
      end_connect(verbs::aborted("cancel"));
    } else if (which.effects_allowed) {
      close();
    }
    if (which.only != nullptr) return;
  }
  if (!carrier_) return;
  carrier_->cancel(which);
  on_visit();
}

// As with Beast, an operation that begins after its time fails even if it could complete.
[[gnu::noinline]] bool SocketState::has_expired(Clock::time_point expiry) {
  if (expiry == never) return false;
  const Clock::time_point now = Clock::now();
  if (expiry <= now) {
    expire(now);
    return true;
  }
  if (expiry < deadline_.time()) engine().deadlines().set(deadline_, expiry);
  return false;
}

// The loop may have been busy, so what has arrived in time is served first. That is left to a
// visit, since the carrier may let go of the lock.
void SocketState::on_deadline() {
  if (carrier_) carrier_->poll();
  deadline_is_due_ = true;
  request_visit();
}

void SocketState::expire(Clock::time_point now) {
  const bool control_is_due = control_operation_ != nullptr && control_expiry_ <= now;
  const bool read_is_due = queues_.reads.earliest_expiry() <= now;
  const bool write_is_due = queues_.writes.earliest_expiry() <= now;
  if (control_is_due) complete_control(asio::error::timed_out);
  if (read_is_due) queues_.reads.complete_waiting(asio::error::timed_out);
  if (write_is_due) queues_.writes.complete_waiting(asio::error::timed_out);

  if (control_is_due || read_is_due || write_is_due) {
    const Failure late(asio::error::timed_out, "an operation was not complete by its expiry");
    if (diagnostic().empty()) diagnostic_ = late.figures();
    // The peer must not take half of something for the whole.
    if (write_is_due || (read_is_due && queues_.reads.has_taken())) {
      queues_.reads.complete_waiting(asio::error::operation_aborted);
      queues_.writes.complete_waiting(asio::error::operation_aborted);
      return end(late);
    }
    begin_closing();
    if (phase_ == Phase::lingering) carrier_->abort_pending();
    request_visit();
  }
  if (phase_ == Phase::lingering && next_linger_look_ <= now) check_linger();
  if (phase_ == Phase::closed) return;
  engine().deadlines().set(
      deadline_,
      std::min({control_operation_ != nullptr ? control_expiry_ : never, next_linger_look_,
                queues_.reads.earliest_expiry(), queues_.writes.earliest_expiry()}));
}

std::string SocketState::diagnostic() const {
  return diagnostic_.empty() && carrier_ ? carrier_->diagnostic() : diagnostic_;
}

}  // namespace asio_rdma::detail
