#include "datagram/datagram_state.hpp"

#include <algorithm>

#include "cm/cm_failures.hpp"
#include "device/addresses.hpp"
#include "internals.hpp"

namespace asio_rdma::detail {
namespace {

constexpr std::size_t max_requests_awaiting_a_device = 1024;

/// The smallest MTU of all ports that can carry datagrams.
std::size_t smallest_mtu() {
  const auto devices = verbs::DeviceContext::open_all();
  if (devices.empty()) throw verbs::no_usable_device("no device is listed");
  std::size_t smallest = SIZE_MAX;
  for (const auto& device : devices) {
    if (!device->behaviour().has_datagrams) continue;
    for (unsigned port = 1; port <= device->attributes().phys_port_cnt; ++port) {
      smallest =
          std::min(smallest, verbs::mtu_of(device->query_port(static_cast<std::uint8_t>(port))));
    }
  }
  if (smallest == SIZE_MAX) require_datagrams(*devices.front());
  return smallest;
}

}  // namespace

DatagramState::DatagramState(std::shared_ptr<Engine> engine, const DatagramOptions& options)
    : IoObject(std::move(engine)), options_(options), tracer_(this->engine()) {}

void DatagramState::bind(const Endpoint& local) {
  if (options_.send_depth == 0 || options_.receive_depth == 0 ||
      options_.resolve_timeout < Clock::duration::zero()) {
    throw Failure(
        asio::error::invalid_argument,
        "send_depth and receive_depth must be at least 1, and resolve_timeout at least 0");
  }
  open_cm_channel(engine());
  max_message_size_ = smallest_mtu();

  const Lock held = lock();
  CmEventSink& sink = *this;
  ids_.emplace(*this, sink, tracer_, local, false, [this](const Endpoint& endpoint) {
    std::unique_ptr<verbs::CmId> id;
    tracer_.call("rdma_create_id", [&] {
      id = std::make_unique<verbs::CmId>(engine().cm_events().channel(), RDMA_PS_UDP);
    });
    keep_to_one_family(*id, endpoint, tracer_);
    tracer_.call(
        "rdma_bind_addr", [&] { id->bind(*endpoint.data()); },
        [&] { return to_string(to_endpoint(id->local_address())); });
    tracer_.call("rdma_listen", [&] { id->listen(0); });
    return id;
  });
  local_ = ids_->local_endpoint();
  retain();

  const verbs::CmId& id = ids_->first();
  if (id.device() == nullptr) return;
  const std::string name = id.device()->device->name;
  const std::shared_ptr<Domain> domain =
      engine().without_lock([&] { return Domain::default_of(verbs::DeviceContext::open(name)); });
  if (stopped_) throw Failure(*latest_failure_);
  max_message_size_ = port_for(id).mtu();
}

void DatagramState::with_device_of(const std::shared_ptr<verbs::CmId>& id, BlockingCall& call,
                                   BlockingCall::Done then) {
  const auto serves = [&](const auto& port) { return port->serves(*id); };
  if (std::any_of(ports_.begin(), ports_.end(), serves)) return then(std::nullopt);
  const auto domain = std::make_shared<std::shared_ptr<Domain>>();
  call.start(
      engine(), BlockingPool::this_machine,
      [id, domain] { *domain = Domain::default_of(verbs::DeviceContext::open(*id)); },
      [domain, then = std::move(then)](std::optional<Failure> failure) {
        then(std::move(failure));
      });
}

DatagramPort& DatagramState::port_for(const verbs::CmId& id) {
  for (const auto& port : ports_) {
    if (port->serves(id)) return *port;
  }
  auto port = std::make_unique<DatagramPort>(*this, tracer_);
  port->open(id, options_);
  engine().cm_events().subscribe(port->id(), *this);
  return *ports_.emplace_back(std::move(port));
}

DatagramPort* DatagramState::port_of(const PeerPath* peer) const noexcept {
  for (const auto& port : ports_) {
    if (peer != nullptr && port->id().serial() == peer->port) return port.get();
  }
  return nullptr;
}

void DatagramState::on_cm_event(verbs::CmEvent event) {
  tracer_.event(event);
  if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL)
    return fail(device_removed("the socket's device"));
  if (event.type == RDMA_CM_EVENT_ADDR_CHANGE) return ids_->note_address_change();
  if (event.type != RDMA_CM_EVENT_CONNECT_REQUEST) return;
  std::erase_if(device_openings_, [](const BlockingCall& call) { return !call.is_pending(); });
  if (device_openings_.size() >= max_requests_awaiting_a_device) return;
  // Dropping the request rejects it. No operation of ours has failed, so only this tells of it.
  const auto note = [this](const std::optional<Failure>& failure) {
    if (failure) latest_failure_ = failure;
  };
  note(failure_of([&] {
    with_device_of(event.request, device_openings_.emplace_back(),
                   [this, note, request = event.request](const std::optional<Failure>& failure) {
                     note(failure ? failure : failure_of([&] { answer(*request); }));
                   });
  }));
}

void DatagramState::answer(verbs::CmId& request) {
  if (!admits(local_, request)) return;
  const std::uint32_t number = port_for(request).queue_pair_number();
  tracer_.call(
      "rdma_accept", [&] { request.accept({.queue_pair_number = number}); },
      [&] { return "queue pair " + std::to_string(number); });
}

void DatagramState::start_resolve(Sidr::Operation& operation, const Endpoint& remote) {
  const Lock lock = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  const auto failure = failure_of([&] {
    // So that `forget` needs no memory.
    const std::size_t most = finished_sidrs_.size() + sidrs_.size() + 1;
    if (finished_sidrs_.capacity() < most) finished_sidrs_.reserve(2 * most);
    sidrs_.emplace(&operation, std::make_unique<Sidr>(*this, operation));
  });
  if (failure) return complete(operation, failure->code());
  Sidr& sidr = *sidrs_[&operation];
  const asio::ip::address source =
      local_.address().is_loopback() ? asio::ip::address() : local_.address();
  const auto thrown = failure_of([&] { sidr.start(source, remote, options_.resolve_timeout); });
  if (thrown) sidr.give_up(*thrown);
}

void DatagramState::forget(const Operation& resolve) {
  finished_sidrs_.push_back(std::move(sidrs_.extract(&resolve).mapped()));
}

void DatagramState::start_send(DatagramTransfer& operation, const PeerPath* peer) {
  const Lock lock = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  DatagramPort* port = port_of(peer);
  const auto failure = failure_of([&] {
    if (port == nullptr) {
      throw Failure(asio::error::invalid_argument,
                    "the DatagramPeer is empty, or comes from another socket");
    }
    port->push(operation, *peer);
  });
  if (failure) {
    latest_failure_ = failure;
    return complete(operation, failure->code());
  }
  if (engine().is_in_handlers() && port->has_sends_in_flight()) return request_visit();
  if (!pending_failure_) port->post_waiting();
}

void DatagramState::on_visit() {
  finished_sidrs_.clear();
  if (pending_failure_) return fail(*pending_failure_);
  if (ids_ && ids_->has_interruption() && !receives_.empty()) {
    latest_failure_ = ids_->take_interruption();
    complete_all(receives_, latest_failure_->code());
  }
  for (const auto& port : ports_) {
    if (!pending_failure_) port->post_waiting();
  }
}

void DatagramState::start_receive(ReceiveOperation& operation) {
  operation.kind = OperationKind::receive_message;
  const Lock lock = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  receives_.push(operation);
  match();
  if (ids_->has_interruption()) request_visit();
}

void DatagramState::on_arrival(DatagramPort& port, const Arrival& arrival, const Origin& origin) {
  if (local_.address().is_loopback() && !is_from_this_machine(port, arrival, origin)) {
    return port.pool().post_again(arrival.buffer_index);
  }
  unread_.push_back({&port, arrival, origin});
  match();
}

// A sender needs no look-up to reach the queue pair, so each datagram is judged by its own source.
bool DatagramState::is_from_this_machine(DatagramPort& port, const Arrival& arrival,
                                         const Origin& origin) {
  ibv_grh header{};
  asio::buffer_copy(asio::buffer(&header, sizeof header), port.pool().bytes_of(arrival));
  const Source source{origin.has_routing_header ? source_of(header) : Gid(), origin.lid};
  if (source == own_source_) return true;
  if (source == foreign_source_) return false;
  bool is_own = false;
  if (failure_of([&] { is_own = is_own_port(source.first, source.second); })) return false;
  (is_own ? own_source_ : foreign_source_) = source;
  return is_own;
}

void DatagramState::match() {
  for (; !receives_.empty() && !unread_.empty(); unread_.pop_front()) {
    const auto& [port, arrival, origin] = unread_.front();
    ReceiveOperation& operation = receives_.pop();
    port->pool().lend(arrival, Internals::message(operation.result));
    Internals::origin(operation.result) = origin;
    complete(operation, {});
  }
}

void DatagramState::cancel(Cancellation which) {
  const Failure cancelled = verbs::aborted("the look-up was cancelled");
  if (const auto sidr = sidrs_.find(which.only); sidr != sidrs_.end()) {
    return sidr->second->give_up(cancelled);
  }
  while (which.only == nullptr && !sidrs_.empty()) sidrs_.begin()->second->give_up(cancelled);
  cancel_in(receives_, which, OperationKind::receive_message);
  const bool is_send = which.only != nullptr && which.only->kind == OperationKind::send;
  for (const auto& port : ports_) {
    if (which.only == nullptr ||
        (is_send && static_cast<DatagramTransfer*>(which.only)->port == port->id().serial())) {
      port->cancel(which);
    }
  }
}

void DatagramState::mark_failed(const Failure& failure) {
  if (!pending_failure_) pending_failure_ = failure;
  request_visit();
}

void DatagramState::fail(const Failure& failure) {
  if (stopped_) return;
  stop(failure, failure.code());
  latest_failure_ = failure;
}

void DatagramState::close() {
  stop(verbs::aborted("the socket was closed"), asio::error::bad_descriptor);
}

void DatagramState::stop(const Failure& for_pending, error_code for_later) {
  stopped_ = for_later;
  while (!sidrs_.empty()) sidrs_.begin()->second->give_up(for_pending);
  device_openings_.clear();
  complete_all(receives_, for_pending.code());
  unread_.clear();
  for (const auto& port : std::exchange(ports_, {})) {
    engine().cm_events().unsubscribe(port->id());
    port->close(for_pending.code());
  }
  ids_.reset();
  release();
}

}  // namespace asio_rdma::detail
