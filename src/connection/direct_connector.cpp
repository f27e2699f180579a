// The queue-pair transitions that librdmacm makes unseen, made by hand: RESET, INIT, RTR, RTS.

#include <asio_rdma/direct_connector.hpp>
#include <bit>
#include <random>

#include "connection/connection_state.hpp"
#include "connection/direct_path.hpp"
#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "internals.hpp"

namespace asio_rdma {
namespace {

using detail::ConnectionState;

// About 268 ms. With six retries a peer that is gone shows after 2 s.
constexpr std::uint8_t default_ack_timeout = 16;
constexpr std::uint8_t hop_limit = 64;

std::uint8_t to_byte(std::size_t value) noexcept { return static_cast<std::uint8_t>(value); }

void move_to(ConnectionState& state, std::string_view name, ibv_qp_attr& attributes, int mask) {
  state.tracer().call(
      "ibv_modify_qp", [&] { state.queue_pair()->modify(attributes, mask | IBV_QP_STATE); },
      [&] { return "to " + std::string(name); });
  state.tracer().state(name);
}

void move_to_init(ConnectionState& state, const DirectOptions& direct) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_INIT;
  attributes.port_num = to_byte(direct.port);
  // As with rdma_cm, it is each region that says what a peer may do.
  attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  if (state.domain()->description().limits().atomics) {
    attributes.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
  }
  move_to(state, "INIT", attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

void move_to_ready_to_receive(ConnectionState& state, const DirectOptions& direct,
                              const Tuning& tuning, const QueuePairAddress& remote) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTR;
  attributes.path_mtu = static_cast<ibv_mtu>(std::countr_zero(direct.mtu / 128));
  attributes.dest_qp_num = remote.qpn;
  attributes.rq_psn = remote.psn;
  attributes.max_dest_rd_atomic = to_byte(state.limits().read_depth);
  attributes.min_rnr_timer = detail::rnr_timer_code(tuning.peer_rnr_delay);

  ibv_ah_attr& path = attributes.ah_attr;
  path.dlid = remote.lid;
  path.sl = to_byte(direct.service_level);
  path.port_num = to_byte(direct.port);
  if (remote.gid != Gid()) {
    path.is_global = 1;
    std::copy(remote.gid.begin(), remote.gid.end(), std::begin(path.grh.dgid.raw));
    path.grh.sgid_index = to_byte(direct.gid_index.value_or(0));
    path.grh.hop_limit = hop_limit;
    path.grh.traffic_class = to_byte(tuning.type_of_service);
  }
  move_to(state, "RTR", attributes,
          IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
              IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
}

void move_to_ready_to_send(ConnectionState& state, const Tuning& tuning, std::uint32_t first_psn) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTS;
  attributes.sq_psn = first_psn;
  attributes.timeout = tuning.ack_timeout.count() == 0
                           ? default_ack_timeout
                           : detail::ack_timeout_exponent(tuning.ack_timeout);
  attributes.retry_cnt = to_byte(tuning.retry_count);
  attributes.rnr_retry = to_byte(tuning.peer_rnr_retry_count);
  attributes.max_rd_atomic = to_byte(state.limits().read_depth);
  move_to(state, "RTS", attributes,
          IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
              IBV_QP_MAX_QP_RD_ATOMIC);
}

}  // namespace

void DirectConnector::prepare(const ProtectionDomain& domain, const DirectOptions& direct,
                              const ConnectionOptions& options) {
  detail::require(options.private_data.empty(), "without rdma_cm there is no private data");
  detail::validate(options, 0);
  const std::shared_ptr<detail::Domain>& own_domain = detail::from_public(domain);
  const std::vector<Port> ports = domain.device().ports();
  const Port& port = detail::choose_port(ports, direct);
  const std::optional<GidEntry> gid = detail::choose_gid(port, direct.gid_index);
  direct_ = direct;
  direct_.gid_index = gid ? std::optional(gid->index) : std::nullopt;
  tuning_ = options.tuning;
  ConnectionOptions own_options = options;
  // Off unless the program asks for it, in either place.
  if (direct.keepalive.count() != 0 || options.keepalive == ConnectionOptions().keepalive) {
    own_options.keepalive = direct.keepalive;
  }

  const auto engine = detail::Engine::of(get_executor());
  const auto state = std::make_shared<ConnectionState>(engine, detail::Tracer(*engine));
  // It comes before the lock, since it closes the state if anything throws.
  Connection connection = state->make_handle(detail::Internals::io(connection_));
  const detail::Lock lock = state->lock();
  state->create_queue_pair(nullptr, own_domain, own_options, false);
  move_to_init(*state, direct_);
  state->post_receives();

  // A random start keeps stray packets of an earlier queue pair with this number from fitting.
  local_ = {.lid = port.lid,
            .qpn = state->queue_pair()->get()->qp_num,
            .psn = std::random_device()() & 0xffffff,
            .gid = gid ? gid->gid : Gid()};
  connection_ = std::move(connection);
}

void DirectConnector::prepare(const ProtectionDomain& domain, const DirectOptions& direct,
                              const ConnectionOptions& options, error_code& error) {
  verbs::capture(error, [&] { prepare(domain, direct, options); });
}

Connection DirectConnector::connect(const QueuePairAddress& remote) {
  if (!connection_.is_open()) {
    throw verbs::Failure(asio::error::bad_descriptor,
                         "the DirectConnector has been used, or failed");
  }
  const Device device = connection_.domain().device();
  const std::vector<Port> ports = device.ports();
  detail::validate(remote, local_, detail::choose_port(ports, direct_).transport);

  Connection connection = std::move(connection_);
  ConnectionState& state = *detail::Internals::state(connection);
  const detail::Lock lock = state.lock();
  const Endpoint peer(detail::to_address(remote.gid), 0);
  try {
    move_to_ready_to_receive(state, direct_, tuning_, remote);
  } catch (const verbs::Failure& failure) {
    // On RoCE this step looks up the peer's link address.
    throw verbs::Failure(
        detail::explain_client_errno(failure.system_number(), peer).value_or(failure));
  }
  move_to_ready_to_send(state, tuning_, local_.psn);
  state.establish({{detail::to_address(local_.gid), 0}, peer, device, {}},
                  state.limits().read_depth);
  return connection;
}

Connection DirectConnector::connect(const QueuePairAddress& remote, error_code& error) {
  return verbs::capture(error, [&] { return connect(remote); });
}

}  // namespace asio_rdma
