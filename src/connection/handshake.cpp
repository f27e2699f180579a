// What drives a handshake: the program's requests, rdma_cm's events and the deadline.

#include "connection/handshake.hpp"

#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "internals.hpp"

namespace asio_rdma::detail {

Handshake::Handshake(std::shared_ptr<Engine> engine, const asio::ip::address& source,
                     const Endpoint& server)
    : IoObject(std::move(engine)),
      machine_(State::idle),
      tracer_(this->engine()),
      source_(source),
      serving_(shared_engine()),
      deadline_([this] { share(this)->on_deadline(); }) {
  description_.remote = server;
}

std::shared_ptr<Handshake> Handshake::for_request(std::shared_ptr<Engine> engine,
                                                  verbs::CmEvent request) {
  auto self = std::make_shared<Handshake>(std::move(engine), asio::ip::address(),
                                          to_endpoint(request.request->remote_address()));
  self->machine_ = SetupMachine(State::requested);
  self->is_server_ = true;
  self->tracer_.event(request);
  self->id_ = std::move(request.request);
  self->description_.local = to_endpoint(self->id_->local_address());
  self->description_.peer_private_data = request.private_data;
  self->peer_responder_resources_ = request.responder_resources;
  self->peer_initiator_depth_ = request.initiator_depth;
  self->engine().retain(*self);
  self->engine().cm_events().subscribe(*self->id_, self);
  return self;
}

void Handshake::resolve(const ConnectionOptions& options, Clock::duration limit, Report report) {
  begin_with(Input::resolve, options, limit, std::move(report));
}

void Handshake::connect(const ConnectionOptions& options, Clock::duration limit, Report report) {
  begin_with(Input::connect, options, limit, std::move(report));
}

void Handshake::accept(const ConnectionOptions& options, std::shared_ptr<Engine> serving,
                       Report report) {
  serving_ = std::move(serving);
  begin_with(Input::accept, options, options.connect_timeout, std::move(report));
}

void Handshake::begin_with(Input input, const ConnectionOptions& options, Clock::duration limit,
                           Report report) {
  options_ = options;
  limit_ = limit;
  report_ = std::move(report);
  // It can fail while the program holds it, if the device is removed.
  if (failure_) return report_soon();
  engine().retain(*this);
  engine().deadlines().set(deadline_, expiry(Clock::now(), limit));
  feed({input});
}

void Handshake::proceed(ConnectOperation& operation, const IoExecutor& io,
                        const ConnectionOptions& options) {
  std::shared_ptr<Engine> serving = engine_for(operation, io);
  const Lock lock = begin(operation);
  operation_ = &operation;
  Internals::io(operation.result) = io;
  Report finish = [io](Handshake& self) {
    self.operation_->result = self.take_connection(io);
    self.complete(*std::exchange(self.operation_, nullptr), self.error());
  };
  if (is_server_) return accept(options, std::move(serving), std::move(finish));
  connect(options, options.connect_timeout, std::move(finish));
}

void Handshake::use_domain(std::shared_ptr<Domain> domain) {
  if (failure_) throw Failure(*failure_);
  if (domain->device() != device_) {
    throw Failure(error::wrong_device, "the domain is of " + domain->description().name() +
                                           " and the connection of " + description_.device.name());
  }
  domain_ = std::move(domain);
}

void Handshake::reject(const PrivateData& data) {
  validate(data, PrivateData::max_reject_size);
  if (id_) send_rejection(data);
  abort();
}

void Handshake::abort() {
  report_ = nullptr;
  feed({Input::abort, Failure(asio::error::operation_aborted, "the handshake was cancelled")});
}

void Handshake::cancel(Cancellation which) {
  if (operation_ == nullptr || !which.selects(*operation_) || !which.effects_allowed) return;
  abort();
  complete(*std::exchange(operation_, nullptr), asio::error::operation_aborted);
}

void Handshake::fail(const Failure& failure) { feed({Input::failure, failure}); }

void Handshake::on_deadline() {
  const std::string peer = to_string(description_.remote);
  const std::string limit = " within " + to_string(limit_) + " (connect_timeout)";
  fail(Failure(asio::error::timed_out,
               is_server_ ? "the client " + peer + " did not finish its handshake" + limit
                          : "no answer from " + peer + limit +
                                "; its host may be down, or its program not accepting"));
}

void Handshake::on_cm_event(verbs::CmEvent event) {
  // librdmacm has moved a client's queue pair on while it fetched the server's reply.
  if (event.type == RDMA_CM_EVENT_ESTABLISHED && !is_server_) {
    if (!device_->is_iwarp()) tracer_.state("RTR");
    tracer_.state("RTS");
  }
  tracer_.event(event);
  feed(interpret(std::move(event)));
}

Handshake::Stimulus Handshake::interpret(verbs::CmEvent event) const {
  const Endpoint& peer = description_.remote;
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      return {Input::address_resolved};
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      return {Input::route_resolved};
    case RDMA_CM_EVENT_ESTABLISHED:
      return {Input::established, {}, std::move(event)};
    case RDMA_CM_EVENT_DISCONNECTED:
      return {Input::disconnected, {}, std::move(event)};
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return {Input::failure, device_removed(id_->device()->device->name), std::move(event)};
    default:
      auto failure = is_server_ ? explain_server_event(event, peer)  //
                                : explain_client_event(event, peer);
      return {failure ? Input::failure : Input::irrelevant, std::move(failure), std::move(event)};
  }
}

Handshake::Stimulus Handshake::interpret(const Failure& failure) const {
  const int number = failure.system_number();
  if (is_server_) {
    // A request hears no events until it is accepted, not even that of its device's removal.
    if (number == ENXIO) return {Input::failure, device_removed(description_.device.name())};
    const bool left = number == ECONNRESET || number == EPIPE || number == EHOSTUNREACH ||
                      number == ENETUNREACH || number == ENODATA ||
                      (number == EINVAL && id_ && id_->request_is_stale());
    return {Input::failure, left ? client_left(description_.remote, failure.what()) : failure};
  }
  if (machine_.state() == State::connecting && (number == EADDRINUSE || number == EADDRNOTAVAIL)) {
    return {Input::source_port_taken, failure};
  }
  if (failure.code() == error::no_device) return {Input::failure, failure};
  if ((number == EADDRNOTAVAIL || number == ENODEV) && !source_.is_unspecified()) {
    return {Input::failure, not_rdma("cannot connect from " + source_.to_string())};
  }
  return {Input::failure, explain_client_errno(number, description_.remote).value_or(failure)};
}

void Handshake::feed(Stimulus stimulus) {
  backlog_.push_back(std::move(stimulus));
  if (std::exchange(working_, true)) return;
  if (serving_ == shared_engine()) return work_off();

  // Two engines' locks can only be taken together.
  engine().defer([self = share(this)] {
    const std::scoped_lock both(self->engine().mutex(), self->serving_->mutex());
    self->work_off();
  });
}

void Handshake::work_off() {
  const auto self = share(this);
  while (!backlog_.empty()) {
    Stimulus stimulus = std::move(backlog_.front());
    backlog_.pop_front();
    step(std::move(stimulus));
  }
  working_ = false;
}

void Handshake::step(Stimulus stimulus) {
  if (machine_.state() == State::established && stimulus.event) {
    // It was fetched before the id moved to the serving engine.
    return connection_->on_cm_event(std::move(*stimulus.event));
  }
  try {
    perform(machine_.on(stimulus.input), stimulus);
  } catch (const Failure& failure) {
    backlog_.push_front(interpret(failure));
    // Established, but it could not be handed over.
    if (machine_.state() == State::established) backlog_.front().input = Input::abort;
  }
}

void Handshake::perform(SetupMachine::Action action, Stimulus& stimulus) {
  using Action = SetupMachine::Action;
  switch (action) {
    case Action::none:
      return;
    case Action::resolve_address:
      return resolve_address();
    case Action::resolve_route:
      return resolve_route();
    case Action::post_receives_and_connect:
      post_receives();
      return send_request();
    case Action::post_receives_and_accept:
      post_receives();
      return send_reply();
    case Action::report_route:
      break;
    case Action::hand_over:
      hand_over(*stimulus.event);
      break;
    case Action::hand_over_disconnected:
      hand_over(*stimulus.event);
      connection_->on_cm_event(std::move(*stimulus.event));
      break;
    case Action::abandon:
      failure_ = stimulus.failure;
      if (stimulus.event && stimulus.event->type == RDMA_CM_EVENT_REJECTED && !is_server_) {
        description_.peer_private_data = stimulus.event->private_data;
      }
      // An answer from the peer means that nothing is pending any more.
      if (stimulus.event && connection_) connection_->set_slow_to_destroy(false);
      discard_attempt();
      device_.reset();
      domain_.reset();
      engine().release(*this);
      break;
  }
  deadline_.clear();
  report_soon();
}

void Handshake::report_soon() {
  if (!report_) return;
  soon([this] {
    if (const Report report = std::exchange(report_, nullptr)) report(*this);
  });
}

Connection Handshake::take_connection(const IoExecutor& io) {
  if (!failure_) return connection_->make_handle(io);
  return ConnectionState::make_failed(io, shared_engine(), description_, *failure_);
}

void Handshake::lend_to(PendingSetup& setup, const IoExecutor& io,
                        const ConnectionOptions& options) {
  if (!failure_) open_device();
  setup.io = io;
  setup.options = options;
  setup.device = description_.device;
  setup.local = description_.local;
  setup.remote = description_.remote;
  setup.peer_private_data = description_.peer_private_data;
  if (failure_) {
    setup.diagnostic = failure_->what();
  } else {
    setup.handshake = share(this);
  }
}

}  // namespace asio_rdma::detail
