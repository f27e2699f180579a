// The functions of libibverbs that the seam hides. librdmacm's own calls of them come here too.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "seam/library/devices.hpp"
#include "seam/library/imitation.hpp"
#include "seam/library/original.hpp"
#include "seam/library/queue_memory.hpp"
#include "seam/library/queues.hpp"
#include "seam/library/requests.hpp"
#include "verbs/sigpipe_guard.hpp"

using namespace seam;
using asio_rdma::verbs::SigpipeGuard;

namespace {

template <class Object>
Object* created(Object* object) {
  note_created(object);
  return object;
}

/// With 0, `errno` is left alone.
std::nullptr_t refused_with(int error) {
  if (error != 0) errno = error;
  return nullptr;
}

/// `queue`, or else null after destroying it.
template <class Queue>
Queue* pinned(Queue* queue, std::size_t size, int (*destroy)(Queue*)) {
  if (queue == nullptr || pin_queue(queue, *queue->context, size)) return queue;
  destroy(queue);
  return refused_with(ENOMEM);
}

bool fits(const ibv_qp_cap& wanted, const Limits& limits) {
  return std::cmp_less_equal(std::max(wanted.max_send_wr, wanted.max_recv_wr),
                             limits.queue_depth) &&
         std::cmp_less_equal(std::max(wanted.max_send_sge, wanted.max_recv_sge), limits.segments) &&
         std::cmp_less_equal(wanted.max_inline_data, limits.inline_size);
}

}  // namespace

ibv_context* ibv_open_device(ibv_device* device) {
  if (fails(__func__)) return nullptr;
  ibv_context* const context = ORIGINAL(ibv_open_device)(device);
  if (context != nullptr) take_over(*context);
  return context;
}

int ibv_query_device(ibv_context* context, ibv_device_attr* device) {
  if (fails(__func__)) return errno;
  const int result = ORIGINAL(ibv_query_device)(context, device);
  if (result == 0) disguise(*context, *device);
  return result;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return fails(__func__) ? nullptr : created(ORIGINAL(ibv_alloc_pd)(context));
}

int ibv_dealloc_pd(ibv_pd* domain) {
  return destruction_fails(__func__, ORIGINAL(ibv_dealloc_pd), domain) ? errno : 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* address, std::size_t size, std::uint64_t known_as,
                         unsigned access) {
  if (fails("ibv_reg_mr")) return nullptr;
  note([&](Record& record) { record.access.push_back(access); });
  if (personality_of(*domain->context).refuses_atomic_access &&
      (access & IBV_ACCESS_REMOTE_ATOMIC) != 0) {
    return refused_with(EINVAL);
  }
  ibv_mr* const region = ORIGINAL(ibv_reg_mr_iova2)(domain, address, size, known_as, access);
  if (region != nullptr) add_region(*region, access);
  return created(region);
}

// The parentheses keep the macro of the same name away.
ibv_mr*(ibv_reg_mr)(ibv_pd* domain, void* address, std::size_t size, int access) {
  return ibv_reg_mr_iova2(domain, address, size, reinterpret_cast<std::uintptr_t>(address),
                          static_cast<unsigned>(access));
}

int ibv_dereg_mr(ibv_mr* region) {
  remove_region(*region);
  return destruction_fails(__func__, ORIGINAL(ibv_dereg_mr), region) ? errno : 0;
}

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return fails(__func__) ? nullptr : created(ORIGINAL(ibv_create_comp_channel)(context));
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  return destruction_fails(__func__, ORIGINAL(ibv_destroy_comp_channel), channel) ? errno : 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int capacity, void* owner, ibv_comp_channel* channel,
                      int vector) {
  if (fails(__func__)) return nullptr;
  if (capacity > limits_of(*context).completions) return refused_with(EINVAL);
  if (vector < 0 || vector >= context->num_comp_vectors) return refused_with(EINVAL);
  if (channel != nullptr) note([&](Record& record) { record.completion_vectors.insert(vector); });
  hold_placeholder(*context);
  const Personality& personality = personality_of(*context);
  ibv_cq* const queue =
      pinned(ORIGINAL(ibv_create_cq)(context, capacity * Imitation::expansion(personality), owner,
                                     channel, 0),
             personality.pinned_for_completions(capacity), ORIGINAL(ibv_destroy_cq));
  if (queue == nullptr) {
    const int error = errno;
    release_placeholder(*context);
    return refused_with(error);
  }
  add_completion_queue(*queue, capacity);
  return created(queue);
}

int ibv_destroy_cq(ibv_cq* queue) {
  remove_completion_queue(*queue);
  unpin_queue(queue);
  const ibv_context& context = *queue->context;
  const int result = destruction_fails(__func__, ORIGINAL(ibv_destroy_cq), queue) ? errno : 0;
  release_placeholder(context);
  return result;
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** queue, void** owner) {
  if (fails(__func__)) return -1;
  const int result = ORIGINAL(ibv_get_cq_event)(channel, queue, owner);
  if (result == 0) note_event(**queue);
  return result;
}

void ibv_ack_cq_events(ibv_cq* queue, unsigned events) {
  note_acknowledgement(*queue, events);
  ORIGINAL(ibv_ack_cq_events)(queue, events);
}

ibv_srq* ibv_create_srq(ibv_pd* domain, ibv_srq_init_attr* attributes) {
  if (fails(__func__)) return nullptr;
  if (!personality_of(*domain->context).shared_receives) return refused_with(EOPNOTSUPP);
  const std::size_t depth = attributes->attr.max_wr;
  const std::size_t size = personality_of(*domain->context).pinned_for(attributes->attr);
  ibv_srq* const queue =
      pinned(ORIGINAL(ibv_create_srq)(domain, attributes), size, ORIGINAL(ibv_destroy_srq));
  if (queue != nullptr) add_shared_queue(*queue, depth);
  return created(queue);
}

int ibv_destroy_srq(ibv_srq* queue) {
  remove_shared_queue(*queue);
  unpin_queue(queue);
  return destruction_fails(__func__, ORIGINAL(ibv_destroy_srq), queue) ? errno : 0;
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) {
  if (fails(__func__)) return nullptr;
  const Personality& personality = personality_of(*domain->context);
  if (!(attributes->qp_type == IBV_QPT_UD ? personality.datagrams : personality.connections)) {
    return refused_with(EOPNOTSUPP);
  }
  const ibv_qp_cap wanted = attributes->cap;
  if (!fits(wanted, limits_of(*domain->context)) || !personality.fits_send_queue(*attributes)) {
    return refused_with(personality.refusal);
  }
  const std::size_t size = personality.pinned_for(*attributes);
  attributes->cap.max_send_wr *= static_cast<std::uint32_t>(Imitation::expansion(personality));
  if (personality.ignores_inline) attributes->cap.max_inline_data = 0;
  ibv_qp* const queue_pair =
      pinned(ORIGINAL(ibv_create_qp)(domain, attributes), size, ORIGINAL(ibv_destroy_qp));
  // The software devices round up, which would hide a miscount.
  attributes->cap = wanted;
  if (queue_pair != nullptr) add_queue_pair(*queue_pair, *attributes);
  return created(queue_pair);
}

int ibv_modify_qp(ibv_qp* queue_pair, ibv_qp_attr* attributes, int mask) {
  if (fails(__func__)) return errno;
  if ((mask & IBV_QP_STATE) != 0 && !allows_move(*queue_pair, attributes->qp_state)) return EINVAL;
  if ((mask & IBV_QP_MAX_QP_RD_ATOMIC) != 0) set_read_depth(*queue_pair, attributes->max_rd_atomic);
  ibv_qp_attr passed = *attributes;
  if ((mask & IBV_QP_PKEY_INDEX) != 0) {
    note([&](Record& record) { record.pkey_index = passed.pkey_index; });
    if (settings().infiniband_virtual_function) passed.pkey_index = 0;
  }
  const SigpipeGuard guard(personality_of(*queue_pair->context).iwarp);
  return ORIGINAL(ibv_modify_qp)(queue_pair, &passed, mask);
}

int ibv_query_qp(ibv_qp* queue_pair, ibv_qp_attr* attributes, int mask, ibv_qp_init_attr* initial) {
  return fails(__func__) ? errno : ORIGINAL(ibv_query_qp)(queue_pair, attributes, mask, initial);
}

int ibv_destroy_qp(ibv_qp* queue_pair) {
  if (destroy_waits(*queue_pair)) stall();
  remove_queue_pair(*queue_pair);
  unpin_queue(queue_pair);
  const SigpipeGuard guard(personality_of(*queue_pair->context).iwarp);
  return destruction_fails(__func__, ORIGINAL(ibv_destroy_qp), queue_pair) ? errno : 0;
}

// kernel core/addr.c, rdma_addr_find_l2_eth_by_grh: on RoCE this waits up to 1 s for ARP.
ibv_ah* ibv_create_ah(ibv_pd* domain, ibv_ah_attr* path) {
  if (fails(__func__)) return nullptr;
  if (personality_of(*domain->context)) stall();
  return ORIGINAL(ibv_create_ah)(domain, path);
}
