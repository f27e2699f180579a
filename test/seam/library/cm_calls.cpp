// The functions of librdmacm that the seam hides.

#include <rdma/rdma_cma.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "seam/library/events.hpp"
#include "seam/library/original.hpp"
#include "seam/library/personality.hpp"
#include "seam/library/queues.hpp"
#include "verbs/sigpipe_guard.hpp"

#define FORWARD(function, ...) \
  (fails(#function) ? -1 : (InsideRdmaCore(), ORIGINAL(function)(__VA_ARGS__)))

using namespace seam;
using asio_rdma::verbs::SigpipeGuard;

namespace {

struct Handshake {
  /// What the client's request allows its server.
  std::uint8_t initiator_depth = UINT8_MAX;
  std::uint8_t responder_resources = UINT8_MAX;
  /// A client's, while librdmacm is to think that it has none.
  ibv_qp* hidden_queue_pair = nullptr;
};

std::mutex mutex;
auto& handshakes = *new std::map<const rdma_cm_id*, Handshake>;

const Personality& personality_at(const rdma_cm_id& id) {
  static const auto& none = *new Personality;
  return id.verbs != nullptr ? personality_of(*id.verbs) : none;
}

void check_read_depths(const rdma_cm_id& id, const rdma_conn_param* given) {
  rdma_conn_param wanted = given != nullptr ? *given : default_parameters();
  if (id.qp != nullptr) set_read_depth(*id.qp, wanted.initiator_depth);
  // These ask librdmacm for the most that is possible.
  if (wanted.initiator_depth == RDMA_MAX_INIT_DEPTH) wanted.initiator_depth = 0;
  if (wanted.responder_resources == RDMA_MAX_RESP_RES) wanted.responder_resources = 0;
  require(std::max(wanted.initiator_depth, wanted.responder_resources) <=
              limits_of(*id.verbs).read_depth,
          "a read depth is above the device's");
  const std::lock_guard lock(mutex);
  const Handshake& allowed = handshakes[&id];
  // iWARP's drivers lower an excess by themselves.
  require(personality_at(id).iwarp || (wanted.initiator_depth <= allowed.initiator_depth &&
                                       wanted.responder_resources <= allowed.responder_resources),
          "a read depth is above what the client offered");
}

// For an id without a queue pair, librdmacm leaves the end of the handshake to its caller.
void hide_queue_pair(rdma_cm_id& id) {
  const std::lock_guard lock(mutex);
  handshakes[&id].hidden_queue_pair = std::exchange(id.qp, nullptr);
}

/// Does all that librdmacm would have done, but for telling the server.
void establish_silently(rdma_cm_event& response, ibv_qp* queue_pair) {
  response.id->qp = queue_pair;
  response.event = RDMA_CM_EVENT_ESTABLISHED;
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    ibv_qp_attr attributes{};
    attributes.qp_state = state;
    int mask = 0;
    require(rdma_init_qp_attr(response.id, &attributes, &mask) == 0 &&
                ibv_modify_qp(queue_pair, &attributes, mask) == 0,
            "the seam could not finish a handshake");
  }
}

void inspect(rdma_cm_event& event) {
  rewrite(event);
  const std::lock_guard lock(mutex);
  Handshake& handshake = handshakes[event.id];
  if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
    note_created(event.id);
    handshake = {event.param.conn.initiator_depth, event.param.conn.responder_resources};
  } else if (event.event == RDMA_CM_EVENT_CONNECT_RESPONSE && handshake.hidden_queue_pair) {
    establish_silently(event, handshake.hidden_queue_pair);
  }
}

}  // namespace

ibv_context** rdma_get_devices(int* count) {
  return fails(__func__) ? nullptr : ORIGINAL(rdma_get_devices)(count);
}

rdma_event_channel* rdma_create_event_channel() {
  if (fails(__func__)) return nullptr;
  rdma_event_channel* const channel = ORIGINAL(rdma_create_event_channel)();
  note_created(channel);
  return channel;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  note_destroyed(channel);
  ORIGINAL(rdma_destroy_event_channel)(channel);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  const int result = FORWARD(rdma_get_cm_event, channel, event);
  // Even after a success, it may hold the reason for the event.
  const int reason = errno;
  if (result == 0) inspect(**event);
  errno = reason;
  return result;
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  return destruction_fails(__func__, ORIGINAL(rdma_ack_cm_event), event) ? -1 : 0;
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* owner,
                   rdma_port_space space) {
  const int result = FORWARD(rdma_create_id, channel, id, owner, space);
  if (result == 0) note_created(*id);
  return result;
}

int rdma_destroy_id(rdma_cm_id* id) {
  if (rdma_get_dst_port(id) != 0) std::this_thread::sleep_for(settings().destroying_peers_id);
  {
    const std::lock_guard lock(mutex);
    handshakes.erase(id);
  }
  forget_events_of(*id);
  const SigpipeGuard guard(personality_at(*id).iwarp);
  return destruction_fails(__func__, ORIGINAL(rdma_destroy_id), id) ? -1 : 0;
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* parameters) {
  check_read_depths(*id, parameters);
  if (fails(__func__)) return -1;
  if (const std::optional<Answer> answer = take_answer()) return raise_event(*id, *answer), 0;
  const Personality& personality = personality_at(*id);
  const SigpipeGuard guard(personality.iwarp);
  const InsideRdmaCore inside;
  const int result = ORIGINAL(rdma_connect)(id, Parameters(*id, parameters).get());
  // Only Soft-iWARP knows within the call that nobody listens.
  if (result != 0 && errno == ECONNREFUSED && personality.iwarp) {
    return raise_event(*id, {RDMA_CM_EVENT_REJECTED, personality.no_listener}), 0;
  }
  if (result == 0 && loses_last_handshake_message()) hide_queue_pair(*id);
  return result;
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* parameters) {
  check_read_depths(*id, parameters);
  if (personality_at(*id).accept_waits) stall();
  const SigpipeGuard guard(personality_at(*id).iwarp);
  return FORWARD(rdma_accept, id, Parameters(*id, parameters).get());
}

int rdma_set_option(rdma_cm_id* id, int level, int name, void* value, std::size_t size) {
  return FORWARD(rdma_set_option, id, level, name, value, size);
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* address) {
  return FORWARD(rdma_bind_addr, id, address);
}

int rdma_listen(rdma_cm_id* id, int backlog) { return FORWARD(rdma_listen, id, backlog); }

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* source, sockaddr* destination, int timeout) {
  return FORWARD(rdma_resolve_addr, id, source, destination, timeout);
}

int rdma_resolve_route(rdma_cm_id* id, int timeout) {
  return FORWARD(rdma_resolve_route, id, timeout);
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* domain, ibv_qp_init_attr* attributes) {
  return FORWARD(rdma_create_qp, id, domain, attributes);
}

// With send_ops_flags, libibverbs would go to the provider directly, and so past the seam.
int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* extended) {
  if ((extended->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) == 0) {
    return ORIGINAL(rdma_create_qp_ex)(id, extended);
  }
  ibv_qp_init_attr plain{extended->qp_context, extended->send_cq, extended->recv_cq,
                         extended->srq,        extended->cap,     extended->qp_type,
                         extended->sq_sig_all};
  has_named_its_operations = true;
  const int result = rdma_create_qp(id, extended->pd, &plain);
  has_named_its_operations = false;
  extended->cap = plain.cap;
  return result;
}

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* attributes, int* mask) {
  return FORWARD(rdma_init_qp_attr, id, attributes, mask);
}

int rdma_reject(rdma_cm_id* id, const void* data, std::uint8_t size) {
  const SigpipeGuard guard(personality_at(*id).iwarp);
  return FORWARD(rdma_reject, id, data, size);
}

int rdma_notify(rdma_cm_id* id, ibv_event_type event) { return FORWARD(rdma_notify, id, event); }

int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  return FORWARD(rdma_migrate_id, id, channel);
}

int rdma_disconnect(rdma_cm_id* id) {
  const SigpipeGuard guard(personality_at(*id).iwarp);
  return FORWARD(rdma_disconnect, id);
}
