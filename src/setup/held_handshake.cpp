#include "setup/held_handshake.hpp"

#include "connection/connection_state.hpp"
#include "connection/settings.hpp"

namespace asio_rdma::detail {

void HeldHandshake::lend(std::unique_ptr<Handshake> handshake, std::shared_ptr<Engine> engine,
                         PendingSetup& setup) {
  const ConnectionInfo& info = handshake->info();
  setup.device = info.device;
  setup.local = info.local;
  setup.remote = info.remote;
  setup.peer_private_data = info.peer_private_data;
  if (handshake->failure()) {
    setup.diagnostic = handshake->failure()->what();
    return;
  }
  // The public object shares its handle with an operation that has not been launched yet. Like any
  // handle it closes the state when it ends; `LiveObjects` keeps the state until that is over.
  struct Handle {
    ~Handle() { locked(state, &HeldHandshake::abandon); }
    std::shared_ptr<HeldHandshake> state;
  };
  const auto handle = std::make_shared<Handle>();
  handle->state = std::make_shared<HeldHandshake>(std::move(engine), std::move(handshake));
  handle->state->retain();
  setup.handshake = {handle, handle->state.get()};
}

HeldHandshake::HeldHandshake(std::shared_ptr<Engine> engine,
                             std::unique_ptr<Handshake> handshake) noexcept
    : IoObject(std::move(engine)), handshake_(std::move(handshake)) {}

void HeldHandshake::require_unused() const {
  if (handshake_ && operation_ == nullptr) return;
  throw Failure(asio::error::bad_descriptor, "the route or request has been used");
}

void HeldHandshake::use_domain(std::shared_ptr<Domain> domain) {
  require_unused();
  if (handshake_->failure()) throw Failure(*handshake_->failure());
  if (domain->device() != handshake_->device()) {
    throw Failure(error::wrong_device, "the domain is of " + domain->description().name() +
                                           " and the connection of " +
                                           handshake_->info().device.name());
  }
  domain_ = std::move(domain);
}

void HeldHandshake::reject(const PrivateData& data) {
  require_unused();
  validate(data, PrivateData::max_reject_size);
  handshake_->reject(data);
  finish({});
}

void HeldHandshake::abandon() noexcept {
  if (handshake_ && operation_ == nullptr) reject({});
}

void HeldHandshake::proceed(ConnectOperation& operation, const IoExecutor& serving,
                            const ConnectionOptions& options) {
  std::shared_ptr<Engine> wanted;
  if (!prepare(serving, operation, [&] { wanted = engine_of(serving.executor); })) return;
  const Lock held = begin(operation);
  if (!handshake_ || operation_ != nullptr) return complete(operation, asio::error::bad_descriptor);
  if (auto failure = failure_of([&] { validate(options, handshake_->max_private_data()); })) {
    // Nothing has been sent, so the program can still try again, or reject.
    SetupResult result{shared_engine(), wanted == shared_engine(), handshake_->info(), failure};
    failure_of([&] { ConnectionState::adopt(operation.result, std::move(result)); });
    return complete(operation, failure->code());
  }
  operation_ = &operation;
  serving_ = wanted;
  handshake_->proceed({.options = options, .domain = std::move(domain_), .serving = wanted},
                      options.connect_timeout, [this] {
                        has_outcome_ = true;
                        request_visit();
                      });
}

void HeldHandshake::on_visit() {
  if (!std::exchange(has_outcome_, false) || operation_ == nullptr) return;
  with_engine(handshake_->engine_for(serving_), [this] { hand_over(); });
}

void HeldHandshake::hand_over() {
  if (operation_ == nullptr) return;
  error_code error;
  const auto thrown = failure_of([&] {
    error = ConnectionState::adopt(operation_->result, handshake_->take_result(serving_));
  });
  finish(thrown ? thrown->code() : error);
}

void HeldHandshake::finish(error_code error) {
  handshake_.reset();
  domain_.reset();
  serving_.reset();
  if (operation_ != nullptr) complete(*std::exchange(operation_, nullptr), error);
  release();
}

void HeldHandshake::cancel(Cancellation which) {
  if (operation_ != nullptr && which.selects(*operation_) && which.effects_allowed) {
    finish(asio::error::operation_aborted);
  }
}

void HeldHandshake::fail(const Failure& failure) {
  handshake_->fail(failure);
  domain_.reset();
  if (operation_ != nullptr) return hand_over();
  release();
}

}  // namespace asio_rdma::detail
