#include "setup/handshake.hpp"

#include "cm/cm_failures.hpp"
#include "device/addresses.hpp"

namespace asio_rdma::detail {

Handshake::Handshake(Engine& engine, State start)
    : engine_(engine),
      machine_(start),
      tracer_(engine),
      deadline_([this] { fail(verbs::explained([this] { return explain_timeout(limit_); })); }) {}

void Handshake::begin(Input input, SetupPlan plan, Clock::duration limit, Report report) {
  plan_ = std::move(plan);
  limit_ = limit;
  report_ = std::move(report);
  // It can fail while the program holds it, if the device is removed.
  if (failure_) return this->report();
  engine_.deadlines().set(deadline_, expiry(Clock::now(), limit));
  step(input);
}

void Handshake::step(Input input) {
  const Action action = machine_.on(input);
  if (action == Action::none) return;
  if (const auto failure = failure_of([&] { perform(action); })) on_failed_call(*failure);
}

void Handshake::report() {
  deadline_.clear();
  if (report_) std::exchange(report_, nullptr)();
}

void Handshake::fail(const Failure& failure) {
  if (machine_.on(Input::abort) != Action::abandon) return;
  failure_ = failure;
  attempt_.reset();
  plan_.domain.reset();
  report();
}

void Handshake::reject(const PrivateData& /*data*/) {
  report_ = nullptr;
  fail(Failure(asio::error::operation_aborted, "the handshake was cancelled"));
}

void Handshake::add_scope(unsigned interface) noexcept {
  info_.local.address(with_scope(info_.local.address(), interface));
  info_.remote.address(with_scope(info_.remote.address(), interface));
}

bool Handshake::handle_common_event(const verbs::CmEvent& event) {
  tracer_.event(event);
  const bool was_established = machine_.state() == State::established;
  if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
    fail(device_removed(attempt_->id().device()->device->name));
  } else if (event.type == RDMA_CM_EVENT_DISCONNECTED ||
             (event.type == RDMA_CM_EVENT_REJECTED && was_established)) {
    // The peer did connect, and has left already. It may have sent messages.
    attempt_->parts().peer_has_left = true;
    step(Input::disconnected);
  } else {
    return was_established;
  }
  return true;
}

std::shared_ptr<Engine> Handshake::engine_for(const std::shared_ptr<Engine>& wanted) const {
  return failure_ ? engine_.shared_from_this() : attempt_->engine_for(wanted);
}

SetupResult Handshake::take_result(const std::shared_ptr<Engine>& wanted) {
  SetupResult result{.engine = engine_for(wanted), .info = info_};
  if (!failure_) {
    const auto thrown =
        failure_of([&] { result.established = attempt_->hand_over(result.engine); });
    if (thrown) fail(*thrown);
  }
  result.failure = failure_;
  result.on_named_context = result.engine == wanted;
  return result;
}

verbs::HandshakeParameters Handshake::parameters_of(const Attempt::Parts& parts) {
  // Where a READ checks what has arrived, the handshake may contain one too.
  const std::size_t least = parts.device->behaviour().completion_is_local ? 1 : 0;
  const auto depth = static_cast<std::uint8_t>(std::max(parts.queues->limits().read_depth, least));
  // A peer that is not told how many reads this end serves may send as many as its device allows.
  const auto served = parts.device->behaviour().exchanges_read_depths
                          ? depth
                          : static_cast<std::uint8_t>(parts.device->attributes().max_qp_rd_atom);
  const Tuning& tuning = parts.options.tuning;
  return {
      .private_data = std::string(parts.options.private_data.view()),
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

std::string Handshake::describe_receives(const Attempt::Parts& parts) {
  const ConnectionLimits& limits = parts.queues->limits();
  return std::to_string(limits.receive_depth) + " buffers of " +
         std::to_string(limits.receive_buffer_size) + " bytes";
}

}  // namespace asio_rdma::detail
