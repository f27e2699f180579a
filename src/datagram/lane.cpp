#include "datagram/lane.hpp"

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
  if (!device.is_iwarp()) return;
  throw Failure(asio::error::operation_not_supported,
                device.name() + " is an iWARP device, and that transport has no datagrams");
}

void Lane::open(const asio::ip::address& local, const DatagramOptions& options) {
  Engine& engine = socket_.engine();
  // Through an id of its own it gets the right partition and key, and hears of the device's
  // removal.
  id_ = std::make_shared<verbs::CmId>(engine.cm_events().channel(), RDMA_PS_UDP);
  id_->bind(*Endpoint(local, 0).data());
  const verbs::DeviceContext::Pointer device = verbs::DeviceContext::open(*id_);
  require_datagrams(*device);
  domain_ = Domain::default_of(device);

  limits_ = grant({.send_depth = options.send_depth, .receive_depth = options.receive_depth},
                  domain_->description().limits());
  limits_.max_message_size = verbs::mtu_of(device->query_port(id_->port_number()));
  const ibv_qp_cap wanted = capacities_for(limits_);
  Completions::Attachment attachment =
      engine.completions().attach(*this, device, wanted.max_send_wr + limits_.receive_depth);
  work_id_ = attachment.id;
  tracer_.call("rdma_create_qp",
               [&] { queue_pair_.emplace(id_, domain_, std::move(attachment.share), wanted); });
  tracer_.state("RTS");
  lower_to(queue_pair_->capacities(), limits_);

  sends_.emplace(socket_, *queue_pair_, *work_id_,
                 RequestBuilder(domain_, limits_, false, statistics_), limits_.send_depth,
                 statistics_, socket_.latest_failure());
  pool_ = std::make_shared<ReceivePool>(socket_.shared_engine(), domain_, limits_.receive_depth,
                                        datagram_buffer_size);
  tracer_.call("ibv_post_recv", [&] {
    pool_->attach(*queue_pair_, *work_id_,
                  [this](const Failure& refusal) { socket_.fail_soon(refusal); });
  });
}

void Lane::close(error_code error) noexcept {
  if (pool_) pool_->detach();
  if (pool_ && error == error::device_removed) pool_->deregister();
  if (queue_pair_) tracer_.call("rdma_destroy_qp", [&] { queue_pair_.reset(); });
  if (sends_) sends_->abort(error);
  if (work_id_) socket_.engine().completions().detach(*std::exchange(work_id_, std::nullopt));
}

void Lane::address(DatagramTransfer& operation, const PeerPath& peer) {
  const std::pair key(peer.gid, peer.lid);
  auto found = address_handles_.find(key);
  if (found == address_handles_.end()) {
    if (address_handles_.size() == most_address_handles) address_handles_.clear();
    const ibv_ah_attr path = path_to(peer, *domain_->device(), id_->port_number());
    found = address_handles_.emplace(key, verbs::make_address_handle(domain_, path)).first;
  }
  operation.address_handle = found->second;
  operation.queue_pair_number = peer.queue_pair_number;
  operation.queue_key = peer.queue_key;
}

void Lane::post_waiting() {
  try {
    if (sends_->has_waiting()) sends_->flush();
  } catch (const Failure& refusal) {
    socket_.fail_soon(refusal);
  }
}

void Lane::on_completion(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) {
    return socket_.fail_soon(Failure(
        error::adapter_failure,
        "a datagram request failed (" + std::string(verbs::name_of(completion.status)) + ")"));
  }
  const WorkId id(completion.wr_id);
  if (!id.is_receive()) {
    sends_->on_success(id.index());
    if (sends_->has_waiting()) socket_.request_visit();
    return;
  }
  socket_.on_arrival(*this, pool_->note_arrival(completion),
                     {.lane = id_->serial(),
                      .queue_pair_number = completion.src_qp,
                      .lid = completion.slid,
                      .service_level = completion.sl,
                      .path_bits = completion.dlid_path_bits,
                      .has_routing_header = (completion.wc_flags & IBV_WC_GRH) != 0});
}

void Lane::on_completions_lost(const Failure& failure) { socket_.fail_soon(failure); }

}  // namespace asio_rdma::detail
