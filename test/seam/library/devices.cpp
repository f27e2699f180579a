#include "seam/library/devices.hpp"

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>
#include <utility>

#include "seam/library/imitation.hpp"
#include "seam/library/original.hpp"
#include "seam/library/personality.hpp"
#include "seam/library/queues.hpp"

namespace seam {
namespace {

/// Soft-iWARP's provider can make no queue at all once one is mapped at offset 0x90000. An unused
/// queue of 1 MiB, made first, covers that offset.
struct Placeholder {
  ibv_cq* queue = nullptr;
  std::size_t users = 0;
};

std::mutex mutex;
auto& placeholders = *new std::map<const ibv_context*, Placeholder>;
auto& providers = *new std::map<const ibv_context*, Provider>;

int query_port(ibv_context* context, std::uint8_t number, ibv_port_attr* port, std::size_t size) {
  if (fails("ibv_query_port")) return errno;
  if (const int error = provider_of(*context).query_port(context, number, port, size)) return error;
  const Personality& personality = personality_of(*context);
  if (!personality.tells_message_size) port->max_msg_sz = 0;
  if (personality.lid != 0) port->lid = personality.lid;
  if (!personality.connections) port->link_layer = IBV_LINK_LAYER_UNSPECIFIED;
  if (settings().link_down) port->state = IBV_PORT_DOWN;
  if (settings().infiniband_virtual_function) {
    port->link_layer = IBV_LINK_LAYER_INFINIBAND;
    port->flags |= IBV_QPF_GRH_REQUIRED;
    port->lid = 7;
    port->pkey_tbl_len = 2;
  }
  return 0;
}

int request_notification(ibv_cq* queue, int solicited_only) {
  if (fails("ibv_req_notify_cq")) return errno;
  return provider_of(*queue->context).calls.req_notify_cq(queue, solicited_only);
}

}  // namespace

void take_over(ibv_context& context) {
  ibv_device_attr attributes{};
  require(ORIGINAL(ibv_query_device)(&context, &attributes) == 0, "the device cannot be queried");
  verbs_context& extended = *verbs_get_ctx(&context);
  const std::lock_guard lock(mutex);
  providers[&context] = {context.ops, extended.query_port, attributes.max_sge_rd,
                         context.device->transport_type};

  // The seam does not follow the extended verbs, so they fall back or say EOPNOTSUPP.
  extended.query_device_ex = nullptr;
  extended.create_cq_ex = nullptr;
  extended.create_qp_ex = nullptr;
  extended.create_srq_ex = nullptr;
  // As many as an adapter on a small machine has. The software devices get vector 0 for each.
  context.num_comp_vectors = 4;

  extended.query_port = query_port;
  context.ops.req_notify_cq = request_notification;
  context.ops.poll_cq = [](ibv_cq* queue, int count, ibv_wc* entries) {
    return fails("ibv_poll_cq") ? -errno : poll(*queue, count, entries);
  };
  context.ops.post_send = [](ibv_qp* queue_pair, ibv_send_wr* chain, ibv_send_wr** refused) {
    *refused = chain;
    return fails("ibv_post_send") ? errno : post(*queue_pair, chain, refused);
  };
  context.ops.post_recv = [](ibv_qp* queue_pair, ibv_recv_wr* chain, ibv_recv_wr** refused) {
    *refused = chain;
    return fails("ibv_post_recv") ? errno : post(*queue_pair, chain, refused);
  };
  context.ops.post_srq_recv = [](ibv_srq* queue, ibv_recv_wr* chain, ibv_recv_wr** refused) {
    *refused = chain;
    return fails("ibv_post_srq_recv") ? errno : post(*queue, chain, refused);
  };
}

Provider provider_of(const ibv_context& context) {
  const std::lock_guard lock(mutex);
  return providers.at(&context);
}

void disguise(ibv_context& context, ibv_device_attr& device) {
  const Limits limits = limits_of(context);
  const auto lower = [](int& value, int limit) { value = std::min(value, limit); };
  lower(device.max_qp_wr, limits.queue_depth);
  lower(device.max_cqe, limits.completions);
  lower(device.max_sge, limits.segments);
  lower(device.max_sge_rd, limits.segments);
  lower(device.max_qp_rd_atom, limits.read_depth);
  lower(device.max_qp_init_rd_atom, limits.read_depth);

  const Personality& personality = personality_of(context);
  const ibv_transport_type transport =
      personality.connections ? provider_of(context).transport : IBV_TRANSPORT_UNSPECIFIED;
  if (context.device->transport_type != transport) context.device->transport_type = transport;
  if (!personality) return;
  device.vendor_id = personality.vendor;
  device.vendor_part_id = personality.part;
  lower(device.max_cqe, device.max_cqe / Imitation::expansion(personality));
  if (!personality.atomics) device.atomic_cap = IBV_ATOMIC_NONE;
  if (!personality.shared_receives) device.max_srq = device.max_srq_wr = 0;
}

void hold_placeholder(ibv_context& context) {
  const std::lock_guard lock(mutex);
  Placeholder& placeholder = placeholders[&context];
  if (placeholder.users++ == 0 && personality_of(context).iwarp) {
    placeholder.queue = ORIGINAL(ibv_create_cq)(&context, 32768, nullptr, nullptr, 0);
  }
}

void release_placeholder(const ibv_context& context) {
  const std::lock_guard lock(mutex);
  Placeholder& placeholder = placeholders[&context];
  if (--placeholder.users != 0 || placeholder.queue == nullptr) return;
  ORIGINAL(ibv_destroy_cq)(std::exchange(placeholder.queue, nullptr));
}

}  // namespace seam
