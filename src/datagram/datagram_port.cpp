#include "datagram/datagram_port.hpp"

#include "datagram/datagram_state.hpp"
#include "device/addresses.hpp"
#include "transfer/queue_sizes.hpp"

namespace asio_rdma::detail {
namespace {

// The largest MTU, not this port's: a datagram that does not fit would break the queue pair.
constexpr std::size_t datagram_buffer_size = sizeof(ibv_grh) + 4096;

}  // namespace

void require_datagrams(const verbs::DeviceContext& device) {
  if (device.behaviour().has_datagrams) return;
  const char* const what = device.is_iwarp() ? " is an iWARP device, and that transport" : "";
  throw Failure(asio::error::operation_not_supported, device.name() + what + " has no datagrams");
}

void DatagramPort::open(const verbs::CmId& model, const DatagramOptions& options) {
  Engine& engine = socket_.engine();
  // Through an id of its own it gets the right partition and key, and hears of the device's
  // removal.
  const verbs::Observing scope = tracer_.observe();
  tracer_.call("rdma_create_id", [&] {
    id_ = std::make_shared<verbs::CmId>(engine.cm_events().channel(), RDMA_PS_UDP);
  });
  const asio::ip::address address = to_endpoint(model.local_address()).address();
  interface_ = interface_of(address, verbs::DeviceContext::find(model).get());
  const Endpoint local(with_scope(address, interface_), 0);
  tracer_.call("rdma_bind_addr", [&] { id_->bind(*local.data()); });
  const verbs::DeviceContext::Pointer device = verbs::DeviceContext::open(*id_);
  require_datagrams(*device);
  domain_ = Domain::default_of(device);

  queues_ = std::make_unique<Queues>(grant({.send_depth = options.send_depth,
                                            .receive_depth = options.receive_depth,
                                            .receive_buffer_size = datagram_buffer_size},
                                           domain_->description().limits()));
  queues_->reserve_completions(socket_.shared_engine(), device);
  queues_->pin_receive_buffers(domain_);
  tracer_.call(
      "rdma_create_qp", [&] { queues_->create_queue_pair(id_); },
      [&] { return queues_->queue_pair()->describe(); });
  tracer_.state(*queues_->queue_pair());
  tracer_.call("ibv_post_recv", [&] { queues_->post_receives(); });

  limits_ = queues_->limits();
  const ibv_port_attr port = device->query_port(id_->port_number());
  limits_.max_message_size = verbs::mtu_of(port);
  if (port.link_layer != IBV_LINK_LAYER_ETHERNET) {
    partition_ = model.partition();
    interface_ = 0;  // InfiniBand's GIDs only look like link-local addresses.
  }
  address_handles_.emplace(engine, domain_, id_->port_number(),
                           std::bind_front(&DatagramPort::on_address_handle, this));
  transfers_.emplace(socket_, queues_->sends(),
                     WorkRequestBuilder(domain_, limits_, false, statistics_, tracer_), statistics_,
                     socket_.latest_failure());
  queues_->start(queues_->traced(*this, tracer_),
                 [this](const Failure& failure) { socket_.mark_failed(failure); });
}

void DatagramPort::close(error_code error) noexcept {
  if (!transfers_) return;
  const verbs::Observing scope = tracer_.observe();
  queues_->stop(false);
  if (error == error::device_removed) pool().deregister();
  transfers_->abort(error);
  transfers_.reset();
  fail_unaddressed(error);
  address_handles_.reset();
}

bool DatagramPort::serves(const verbs::CmId& other) const noexcept {
  return id_->device() == other.device() && id_->port_number() == other.port_number() &&
         (!partition_ || *partition_ == other.partition());
}

void DatagramPort::push(DatagramTransfer& operation, const PeerPath& peer) {
  operation.port = peer.port;
  operation.queue_pair_number = peer.queue_pair_number;
  operation.queue_key = peer.queue_key;
  if (address_handles_->provide(operation, peer)) transfers_->push(operation);
}

void DatagramPort::on_address_handle(DatagramTransfer& operation,
                                     const std::optional<Failure>& failure) {
  if (failure) {
    socket_.latest_failure() = failure;
    return socket_.complete(operation, failure->code());
  }
  transfers_->push(operation);
  socket_.request_visit();
}

void DatagramPort::cancel(Cancellation which) noexcept {
  if (which.only != nullptr && address_handles_->withdraw(*which.only)) {
    return socket_.complete(*which.only, asio::error::operation_aborted);
  }
  transfers_->cancel(which);
  if (which.only == nullptr) fail_unaddressed(asio::error::operation_aborted);
}

void DatagramPort::fail_unaddressed(error_code error) noexcept {
  while (DatagramTransfer* send = address_handles_->withdraw_any()) socket_.complete(*send, error);
}

void DatagramPort::post_waiting() {
  const auto failure = failure_of([this] {
    if (transfers_->has_waiting()) transfers_->flush();
  });
  if (failure) socket_.mark_failed(*failure);
}

void DatagramPort::on_completion(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) {
    // In Linux 6.12, Soft-RoCE's flush may come in place of that status.
    if ((completion.status == IBV_WC_LOC_QP_OP_ERR || completion.status == IBV_WC_WR_FLUSH_ERR) &&
        domain_->device()->behaviour().blames_request_for_route) {
      return socket_.mark_failed(Failure(asio::error::network_unreachable,
                                         "a datagram found no route, this host's interface dropped "
                                         "it or is down, or this end's address has been removed; "
                                         "the socket has ended"));
    }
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
                      .has_routing_header = (completion.wc_flags & IBV_WC_GRH) != 0,
                      .interface = interface_});
}

void DatagramPort::on_completions_lost(const Failure& failure) { socket_.mark_failed(failure); }

}  // namespace asio_rdma::detail
