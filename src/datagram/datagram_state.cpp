#include "datagram/datagram_state.hpp"

#include <algorithm>

#include "cm/cm_failures.hpp"
#include "device/addresses.hpp"
#include "internals.hpp"

namespace asio_rdma::detail {
namespace {

/// The smallest MTU of all ports that can carry datagrams.
std::size_t smallest_mtu() {
  const auto devices = verbs::DeviceContext::open_all();
  if (devices.empty()) throw Failure(error::no_device, "no device is listed");
  std::size_t smallest = SIZE_MAX;
  for (const auto& device : devices) {
    if (device->is_iwarp()) continue;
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
  local_ = {unmapped(local.address()), local.port()};
  const auto& channel = engine().cm_events().channel();
  max_message_size_ = smallest_mtu();
  ids_ = listen_at(local_, {.port_space = RDMA_PS_UDP}, channel, tracer_);
  local_.port(to_endpoint(ids_.front()->local_address()).port());
  engine().retain(*this);
  for (const auto& id : ids_) engine().cm_events().subscribe(*id, share(this));

  if (const verbs::CmId& id = *ids_.front(); id.device() != nullptr) {
    max_message_size_ = lane_for(id).mtu();
  }
}

Lane& DatagramState::lane_for(const verbs::CmId& id) {
  for (const auto& lane : lanes_) {
    if (lane->serves(id)) return *lane;
  }
  auto lane = std::make_unique<Lane>(*this, tracer_);
  lane->open(to_endpoint(id.local_address()).address(), options_);
  engine().cm_events().subscribe(lane->id(), share(this));
  return *lanes_.emplace_back(std::move(lane));
}

Lane* DatagramState::lane_of(const PeerPath* peer) const noexcept {
  for (const auto& lane : lanes_) {
    if (peer != nullptr && lane->id().serial() == peer->lane) return lane.get();
  }
  return nullptr;
}

void DatagramState::on_cm_event(verbs::CmEvent event) {
  tracer_.event(event);
  if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL)
    return fail(device_removed("the socket's device"));
  if (event.type != RDMA_CM_EVENT_CONNECT_REQUEST) return;
  try {
    answer(*event.request);
  } catch (const Failure& failure) {
    // Dropping the request rejects it. No operation of ours has failed, so only this tells of it.
    latest_failure_ = failure;
  }
}

void DatagramState::answer(verbs::CmId& request) {
  if (!admits(local_, to_endpoint(request.remote_address()))) return;
  const std::uint32_t number = lane_for(request).queue_pair_number();
  tracer_.call(
      "rdma_accept", [&] { request.accept({.queue_pair_number = number}); },
      [&] { return "queue pair " + std::to_string(number); });
}

void DatagramState::start_resolve(LookUp::Operation& operation, const Endpoint& remote) {
  const Lock lock = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  const std::shared_ptr<LookUp> look_up =
      look_ups_.emplace_back(std::make_shared<LookUp>(*this, operation));
  const bool any_source = local_.address().is_loopback();
  look_up->start(any_source ? asio::ip::address() : local_.address(), remote,
                 options_.resolve_timeout);
}

void DatagramState::forget(const LookUp& look_up) noexcept {
  std::erase_if(look_ups_, [&](const auto& each) { return each.get() == &look_up; });
}

void DatagramState::start_send(DatagramTransfer& operation, const PeerPath* peer) {
  const Lock lock = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  Lane* lane = lane_of(peer);
  try {
    if (lane == nullptr) {
      throw Failure(asio::error::invalid_argument,
                    "the DatagramPeer is empty, or comes from another socket");
    }
    lane->address(operation, *peer);
  } catch (const Failure& failure) {
    latest_failure_ = failure;
    return complete(operation, failure.code());
  }
  lane->sends().push(operation);
  if (!failing_ && (!in_handlers() || !lane->sends().has_in_flight())) lane->post_waiting();
}

void DatagramState::catch_up() {
  for (const auto& lane : lanes_) {
    if (!failing_) lane->post_waiting();
  }
}

void DatagramState::start_receive(ReceiveOperation& operation) {
  const Lock lock = begin(operation);
  if (stopped_) return complete(operation, stopped_);
  receives_.push(operation);
  match();
}

void DatagramState::on_arrival(Lane& lane, const Arrival& arrival, const Origin& origin) {
  unread_.push_back({&lane, arrival, origin});
  match();
}

void DatagramState::match() {
  for (; !receives_.empty() && !unread_.empty(); unread_.pop_front()) {
    const auto& [lane, arrival, origin] = unread_.front();
    ReceiveOperation& operation = receives_.pop();
    lane->pool().lend(arrival, Internals::message(operation.result));
    Internals::origin(operation.result) = origin;
    complete(operation, {});
  }
}

void DatagramState::cancel(Cancellation which) {
  cancel_in(receives_, which);
  for (const auto& lane : lanes_) lane->sends().cancel(which);
  for (const auto& look_up : std::vector(look_ups_)) {
    if (!which.selects(look_up->operation())) continue;
    look_up->give_up({asio::error::operation_aborted, "the look-up was cancelled"});
  }
}

void DatagramState::fail_soon(const Failure& failure) {
  if (!std::exchange(failing_, true)) soon([this, failure] { fail(failure); });
}

void DatagramState::fail(const Failure& failure) {
  if (stopped_) return;
  stop(failure, failure.code());
  latest_failure_ = failure;
}

void DatagramState::close() {
  stop({asio::error::operation_aborted, "the socket was closed"}, asio::error::bad_descriptor);
}

void DatagramState::stop(const Failure& for_pending, error_code for_later) {
  stopped_ = for_later;
  for (const auto& look_up : std::vector(look_ups_)) look_up->give_up(for_pending);
  complete_all(receives_, for_pending.code());
  unread_.clear();
  for (const auto& lane : std::exchange(lanes_, {})) {
    engine().cm_events().unsubscribe(lane->id());
    lane->close(for_pending.code());
  }
  for (const auto& id : std::exchange(ids_, {})) engine().cm_events().unsubscribe(*id);
  engine().release(*this);
}

}  // namespace asio_rdma::detail
