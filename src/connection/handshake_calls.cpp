// The rdma_cm calls of a handshake, in the order in which they are made.

#include "cm/server_addresses.hpp"
#include "connection/handshake.hpp"
#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "device/device_facts.hpp"
#include "engine/background.hpp"

namespace asio_rdma::detail {
namespace {

std::uint8_t narrow(std::size_t value) noexcept { return static_cast<std::uint8_t>(value); }

void set_ack_timeout(Tracer& tracer, verbs::CmId& id, Clock::duration timeout) {
  if (timeout == Clock::duration::zero()) return;
  tracer.call(
      "rdma_set_option", [&] { id.set_ack_timeout(ack_timeout_exponent(timeout)); },
      [&] { return "ACK timeout " + to_string(timeout); });
}

std::string describe(const verbs::HandshakeParameters& parameters) {
  return std::to_string(parameters.private_data.size()) + " bytes of private data, " +
         std::to_string(parameters.initiator_depth) + " reads in flight";
}

}  // namespace

void Handshake::resolve_address() {
  discard_attempt();
  tracer_.call("rdma_create_id",
               [&] { id_ = std::make_shared<verbs::CmId>(engine().cm_events().channel()); });
  engine().cm_events().subscribe(*id_, share(this));
  detail::resolve_address(*id_, source_, description_.remote, tracer_);
}

void Handshake::resolve_route() {
  open_device();
  description_.local = to_endpoint(id_->local_address());

  // The path fixes both options, so they come first.
  const Tuning& tuning = options_.tuning;
  if (tuning.type_of_service != 0) {
    tracer_.call(
        "rdma_set_option", [&] { id_->set_type_of_service(narrow(tuning.type_of_service)); },
        [&] { return "type of service " + std::to_string(tuning.type_of_service); });
  }
  set_ack_timeout(tracer_, *id_, tuning.ack_timeout);
  tracer_.call(
      "rdma_resolve_route", [&] { id_->resolve_route(look_up_timeout); },
      [&] { return "from " + to_string(description_.local) + " on " + device_->name(); });
}

void Handshake::open_device() {
  if (device_ && device_->get() == id_->device()) return;
  device_ = verbs::DeviceContext::open(*id_);
  description_.device = detail::describe(*device_);
}

std::shared_ptr<void> Handshake::prepare_layer() {
  if (!layer_) return nullptr;
  try {
    Preparation prepared =
        layer_(description_.device, is_server_ ? &description_.peer_private_data : nullptr);
    domain_ = from_public(prepared.domain);
    options_.private_data = prepared.private_data;
    return std::move(prepared.attachment);
  } catch (const Refusal& refusal) {
    send_rejection(refusal.reason);
    throw;
  }
}

void Handshake::post_receives() {
  open_device();
  std::shared_ptr<void> attachment = prepare_layer();
  // A listener does not pass it on, and a route may have been given other options since.
  set_ack_timeout(tracer_, *id_, options_.tuning.ack_timeout);
  if (!domain_) domain_ = Domain::default_of(device_);
  connection_ = std::make_shared<ConnectionState>(serving_, tracer_);
  connection_->attach(std::move(attachment));
  connection_->create_queue_pair(id_, domain_, options_, is_server_);
  connection_->post_receives();
}

verbs::HandshakeParameters Handshake::parameters() const {
  // Some iWARP handshakes contain a READ, and so does our check of what has arrived.
  const std::size_t least = device_->is_iwarp() ? 1 : 0;
  const std::uint8_t read_depth = narrow(std::max(connection_->limits().read_depth, least));
  return {
      .private_data = std::string(options_.private_data.view()),
      // A request's numbers are already from the server's point of view. It may only lower them.
      .responder_resources = is_server_ ? std::min(read_depth, peer_responder_resources_)  //
                                        : read_depth,
      .initiator_depth = is_server_ ? std::min(read_depth, peer_initiator_depth_) : read_depth,
      .retry_count = narrow(options_.tuning.retry_count),
      .rnr_retry_count = narrow(options_.tuning.peer_rnr_retry_count),
  };
}

void Handshake::send_request() {
  const verbs::HandshakeParameters request = parameters();
  if (device_->is_iwarp()) return send_request_in_background(request);
  tracer_.call(
      "rdma_connect", [&] { id_->connect(request); }, [&] { return describe(request); });
}

// Soft-iWARP makes its TCP connection inside rdma_connect, which takes minutes if the host is dead.
void Handshake::send_request_in_background(const verbs::HandshakeParameters& parameters) {
  const auto let_go = std::make_shared<std::promise<void>>();
  background_let_go_ = let_go->get_future();
  run_in_background([let_go, home = shared_engine(), weak = std::weak_ptr(share(this)), id = id_,
                     queue_pair = connection_->queue_pair(), parameters]() mutable {
    std::optional<Failure> failure;
    try {
      id->connect(parameters);
    } catch (const Failure& thrown) {
      failure = thrown;
    }
    // If the handshake was abandoned meanwhile, this destroys both, and may block too.
    id.reset();
    queue_pair.reset();
    let_go->set_value();
    if (!failure) return;

    const Lock lock = home->lock();
    const std::shared_ptr<Handshake> self = weak.lock();
    if (!self || self->machine_.state() != State::connecting) return;
    self->soon([self, failure] {
      if (self->machine_.state() != State::connecting) return;
      self->connection_->set_slow_to_destroy(false);
      self->feed(self->interpret(*failure));
    });
  });
  connection_->set_slow_to_destroy(true);
  tracer_.note_call("rdma_connect", describe(parameters) + ", on another thread");
}

void Handshake::send_reply() {
  const verbs::HandshakeParameters reply = parameters();
  tracer_.call(
      "rdma_accept", [&] { id_->accept(reply); }, [&] { return describe(reply); });
  connection_->set_slow_to_destroy(device_->is_iwarp());
  if (!device_->is_iwarp()) tracer_.state("RTR");
  tracer_.state("RTS");
}

// It fails if the client has left. And destroying the id rejects it in any case.
void Handshake::send_rejection(const PrivateData& data) {
  error_code ignored;
  verbs::capture(ignored, [&] { tracer_.call("rdma_reject", [&] { id_->reject(data.view()); }); });
}

void Handshake::hand_over(const verbs::CmEvent& event) {
  // The call is over, so this is brief. Afterwards close() alone decides when the queue pair ends.
  if (background_let_go_.valid()) background_let_go_.get();
  std::uint8_t reads_in_flight = parameters().initiator_depth;
  if (!is_server_) {
    description_.peer_private_data = event.private_data;
    // Soft-iWARP reports the two numbers the other way round.
    reads_in_flight = device_->is_iwarp()
                          ? std::min(event.initiator_depth, event.responder_resources)
                          : event.initiator_depth;
  }
  if (serving_ != shared_engine()) {
    tracer_.call("rdma_migrate_id", [&] { id_->migrate(serving_->cm_events().channel()); });
  }
  engine().cm_events().unsubscribe(*id_);
  id_.reset();
  device_.reset();
  domain_.reset();
  engine().release(*this);
  connection_->establish(description_, reads_in_flight);
}

// The id goes before the connection, which knows whether destroying the two would block.
void Handshake::discard_attempt() {
  if (id_) {
    engine().cm_events().unsubscribe(*id_);
    id_.reset();
    if (connection_) connection_->close();
    tracer_.note_call("rdma_destroy_id");
  } else if (connection_) {
    connection_->close();
  }
  connection_.reset();
}

}  // namespace asio_rdma::detail
