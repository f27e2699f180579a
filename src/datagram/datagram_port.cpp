#include "datagram/datagram_port.hpp"

#include "datagram/datagram_state.hpp"
#include "transfer/queue_sizes.hpp"
#include "verbs/address_handle.hpp"

namespace asio_rdma::detail {
namespace {

// The largest MTU, not this port's: a datagram that does not fit would break the queue pair.
constexpr std::size_t datagram_buffer_size = sizeof(ibv_grh) + 4096;

// Anyone can send from any address, so what is remembered of senders must be bounded.
constexpr std::size_t most_address_handles = 1024;

ibv_ah_attr path_to(const PeerPath& peer, const verbs::DeviceContext& device, std::uint8_t port) {
  if (const auto* resolved = std::get_if<ibv_ah_attr>(&peer.route)) return *resolved;
  const auto& [origin, routing_header] = std::get<PeerPath::Received>(peer.route);
  ibv_wc completion{};
  completion.slid = origin.lid;
  completion.sl = origin.service_level;
  completion.dlid_path_bits = origin.path_bits;
  completion.wc_flags = origin.has_routing_header ? IBV_WC_GRH : 0;
  return verbs::path_back(device, port, completion, routing_header);
}

}  // namespace

void require_datagrams(const verbs::DeviceContext& device) {
  if (device.behaviour().has_datagrams) return;
  throw Failure(asio::error::operation_not_supported,
                device.name() + " is an iWARP device, and that transport has no datagrams");
}

void DatagramPort::open(const asio::ip::address& local, const DatagramOptions& options) {
  Engine& engine = socket_.engine();
  // Through an id of its own it gets the right partition and key, and hears of the device's
  // removal.
  id_ = std::make_shared<verbs::CmId>(engine.cm_events().channel(), RDMA_PS_UDP);
  id_->bind(*Endpoint(local, 0).data());
  const verbs::DeviceContext::Pointer device = verbs::DeviceContext::open(*id_);
  require_datagrams(*device);
  domain_ = Domain::default_of(device);

  queues_ = std::make_unique<Queues>(grant({.send_depth = options.send_depth,
                                            .receive_depth = options.receive_depth,
                                            .receive_buffer_size = datagram_buffer_size},
                                           domain_->description().limits()));
  queues_->reserve_completions(socket_.shared_engine(), device);
  queues_->pin_receive_buffers(domain_);
  tracer_.call("rdma_create_qp", [&] { queues_->create_queue_pair(id_); });
  tracer_.state("RTS");
  tracer_.call("ibv_post_recv", [&] { queues_->post_receives(); });

  limits_ = queues_->limits();
  limits_.max_message_size = verbs::mtu_of(device->query_port(id_->port_number()));
  transfers_.emplace(socket_, queues_->sends(),
                     WorkRequestBuilder(domain_, limits_, false, statistics_), statistics_,
                     socket_.latest_failure());
  queues_->start(*this, [this](const Failure& failure) { socket_.mark_failed(failure); });
}

void DatagramPort::close(error_code error) noexcept {
  if (!transfers_) return;
  tracer_.call("rdma_destroy_qp", [&] { queues_->stop(false); });
  if (error == error::device_removed) pool().deregister();
  transfers_->abort(error);
  transfers_.reset();
}

void DatagramPort::address(DatagramTransfer& operation, const PeerPath& peer) {
  const std::pair key(peer.gid, peer.lid);
  auto found = address_handles_.find(key);
  if (found == address_handles_.end()) {
    if (address_handles_.size() == most_address_handles) address_handles_.clear();
    const ibv_ah_attr path = path_to(peer, *domain_->device(), id_->port_number());
    found = address_handles_.emplace(key, verbs::make_address_handle(domain_, path)).first;
  }
  operation.port = peer.port;
  operation.address_handle = found->second;
  operation.queue_pair_number = peer.queue_pair_number;
  operation.queue_key = peer.queue_key;
}

void DatagramPort::post_waiting() {
  try {
    if (transfers_->has_waiting()) transfers_->flush();
  } catch (const Failure& failure) {
    socket_.mark_failed(failure);
  }
}

void DatagramPort::on_completion(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) {
    return socket_.mark_failed(
        Failure(error::adapter_failure, "a datagram's work request failed (" +
                                            std::string(verbs::name_of(completion.status)) + ")"));
  }
  const WorkId id(completion.wr_id);
  if (!id.is_receive()) {
    queues_->sends().on_success(id.index());
    transfers_->on_retired();
    if (transfers_->has_waiting()) socket_.request_visit();
    return;
  }
  socket_.on_arrival(*this, pool().note_arrival(completion),
                     {.port = id_->serial(),
                      .queue_pair_number = completion.src_qp,
                      .lid = completion.slid,
                      .service_level = completion.sl,
                      .path_bits = completion.dlid_path_bits,
                      .has_routing_header = (completion.wc_flags & IBV_WC_GRH) != 0});
}

void DatagramPort::on_completions_lost(const Failure& failure) { socket_.mark_failed(failure); }

}  // namespace asio_rdma::detail
