// The queue-pair transitions that librdmacm makes unseen, made by hand: RESET, INIT, RTR, RTS.

#include "setup/direct_setup.hpp"

#include <net/if.h>

#include <bit>
#include <random>

#include "cm/cm_failures.hpp"
#include "connection/connection_state.hpp"
#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "setup/direct_path.hpp"
#include "transfer/queue_sizes.hpp"

namespace asio_rdma::detail {
namespace {

// About 268 ms. With six retries a peer that is gone shows after 2 s.
constexpr std::uint8_t default_ack_timeout = 16;
constexpr std::uint8_t hop_limit = 64;

std::uint8_t to_byte(std::size_t value) noexcept { return static_cast<std::uint8_t>(value); }

}  // namespace

QueuePairAddress DirectSetup::prepare(const std::shared_ptr<Domain>& domain,
                                      const DirectOptions& direct,
                                      const ConnectionOptions& options) {
  require(options.private_data.empty(), "without rdma_cm there is no private data");
  validate(options, 0);
  if (!domain->device()->behaviour().has_connections) {
    throw Failure(asio::error::operation_not_supported,
                  domain->description().name() + " has no reliable connections");
  }
  if (!domain->device()->behaviour().connects_without_cm) {
    throw Failure(asio::error::operation_not_supported,
                  "iWARP connects only through rdma_cm; use Connector and Acceptor");
  }
  const std::vector<Port> ports = domain->description().ports();
  const Port& port = choose_port(ports, direct);
  const ibv_port_attr native = domain->device()->query_port(to_byte(port.number));
  require(direct.pkey_index == 0 || direct.pkey_index < native.pkey_tbl_len,
          "there is no P_Key index " + std::to_string(direct.pkey_index) + "; the port has " +
              std::to_string(native.pkey_tbl_len));
  const bool needs_gid = port.lid != 0 && (native.flags & IBV_QPF_GRH_REQUIRED) != 0;
  const std::optional<GidEntry> gid =
      choose_gid(port, needs_gid ? direct.gid_index.value_or(0) : direct.gid_index, is_own_address);
  if (gid) interface_ = if_nametoindex(gid->interface.c_str());
  direct_ = direct;
  direct_.gid_index = gid ? std::optional(gid->index) : std::nullopt;

  Established& parts = parts_.emplace(Established{.options = options, .domain = domain});
  parts.queues = std::make_unique<Queues>(grant(options, domain->description().limits()));
  Queues& queues = *parts.queues;
  const Lock held = lock();
  parts.tracer = Tracer(engine());
  const verbs::Observing scope = parts.tracer.observe();
  if (options.shared_receive_queue) queues.share_receives(shared_engine(), domain);
  queues.reserve_completions(shared_engine(), domain->device());
  Tracer collector = parts.tracer.for_pool();
  const auto failure = engine().without_lock([&] {
    const verbs::Observing unlocked = collector.observe();
    return failure_of([&] { queues.pin_receive_buffers(domain); });
  });
  parts.tracer.report_collected(collector);
  if (failure) throw Failure(*failure);

  parts.tracer.call(
      "ibv_create_qp", [&] { queues.create_queue_pair(nullptr); },
      [&] { return queues.queue_pair()->describe(); });
  parts.tracer.state(*queues.queue_pair());
  move_to_init();
  if (!queues.shares_receives())
    parts.tracer.call("ibv_post_recv", [&] { queues.post_receives(); });
  queues.expect_completions();
  parts.read_depth = queues.limits().read_depth;
  parts.direct_path = {to_byte(direct.port), direct.mtu};
  retain();

  // A random start keeps stray packets of an earlier queue pair with this number from fitting.
  local_ = {.lid = port.lid,
            .qpn = queues.queue_pair()->get()->qp_num,
            .psn = std::random_device()() & 0xffffff,
            .gid = gid ? gid->gid : Gid()};
  return local_;
}

void DirectSetup::connect(const QueuePairAddress& remote, Connection& connection) {
  const Lock held = lock();
  if (!parts_) throw Failure(asio::error::bad_descriptor, "the DirectConnector has been used");
  validate(remote, local_);
  const Endpoint own(with_scope(to_address(local_.gid), interface_), 0);
  const Endpoint peer(with_scope(to_address(remote.gid), interface_), 0);
  SetupResult result{.engine = shared_engine(),
                     .info = {own, peer, parts_->domain->description(), {}}};
  // Its slow step runs without the lock, where the engine must not take the queues away.
  release();
  Tracer tracer = std::exchange(parts_->tracer, parts_->tracer.for_pool());
  const auto failure = failure_of([&] {
    const Unlocked unlocked(engine().mutex());
    // On RoCE this step waits for the peer's link address.
    if (const auto thrown = failure_of([&] { move_to_ready_to_receive(remote); })) {
      throw explain_client_errno(thrown->system_number(), peer).value_or(*thrown);
    }
    move_to_ready_to_send();
  });
  tracer.report_collected(parts_->tracer);
  parts_->tracer = tracer;
  if (!failure) result.established = std::move(parts_);
  close();
  if (failure) throw Failure(*failure);
  const error_code error = ConnectionState::adopt(connection, std::move(result));
  if (error) throw Failure(error, "the connection could not be started");
}

void DirectSetup::close() {
  Tracer tracer = parts_ ? Tracer(engine(), parts_->tracer) : Tracer();
  const verbs::Observing scope = tracer.observe();
  parts_.reset();
  release();
}

void DirectSetup::move_to(ibv_qp_attr& attributes, int mask) {
  const verbs::Observing scope = parts_->tracer.observe();
  parts_->queues->queue_pair()->modify(attributes, mask | IBV_QP_STATE);
  parts_->tracer.state(*parts_->queues->queue_pair());
}

void DirectSetup::move_to_init() {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_INIT;
  attributes.port_num = to_byte(direct_.port);
  attributes.pkey_index = static_cast<std::uint16_t>(direct_.pkey_index);
  // As with rdma_cm, it is each region that says what a peer may do.
  attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  if (parts_->domain->description().limits().atomics) {
    attributes.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
  }
  move_to(attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

void DirectSetup::move_to_ready_to_receive(const QueuePairAddress& remote) {
  const Tuning& tuning = parts_->options.tuning;
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTR;
  attributes.path_mtu = static_cast<ibv_mtu>(std::countr_zero(direct_.mtu / 128));
  attributes.dest_qp_num = remote.qpn;
  attributes.rq_psn = remote.psn;
  attributes.max_dest_rd_atomic = to_byte(parts_->read_depth);
  attributes.min_rnr_timer = rnr_timer_code(tuning.peer_rnr_delay);

  ibv_ah_attr& path = attributes.ah_attr;
  path.dlid = remote.lid;
  path.sl = to_byte(direct_.service_level);
  path.port_num = to_byte(direct_.port);
  if (remote.gid != Gid()) {
    path.is_global = 1;
    std::copy(remote.gid.begin(), remote.gid.end(), std::begin(path.grh.dgid.raw));
    path.grh.sgid_index = to_byte(direct_.gid_index.value_or(0));
    path.grh.hop_limit = hop_limit;
    path.grh.traffic_class = to_byte(tuning.type_of_service);
  }
  move_to(attributes, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
}

void DirectSetup::move_to_ready_to_send() {
  const Tuning& tuning = parts_->options.tuning;
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTS;
  attributes.sq_psn = local_.psn;
  attributes.timeout = tuning.ack_timeout.count() == 0 ? default_ack_timeout
                                                       : ack_timeout_exponent(tuning.ack_timeout);
  attributes.retry_cnt = to_byte(tuning.retry_count);
  attributes.rnr_retry = to_byte(tuning.peer_rnr_retry_count);
  attributes.max_rd_atomic = to_byte(parts_->read_depth);
  move_to(attributes, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                          IBV_QP_MAX_QP_RD_ATOMIC);
}

}  // namespace asio_rdma::detail
