// The functions of libibverbs that the seam hides. librdmacm's own calls of them come here too.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "seam/library/devices.hpp"
#include "seam/library/original.hpp"
#include "seam/library/queues.hpp"
#include "seam/library/requests.hpp"

using namespace seam;

namespace {

template <class Object>
Object* created(Object* object) {
  note_created(object);
  return object;
}

std::nullptr_t beyond_the_limits() {
  errno = EINVAL;
  return nullptr;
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
  const Limits limits = limits_of(*context);
  const auto lower = [](int& value, int limit) { value = std::min(value, limit); };
  lower(device->max_qp_wr, limits.queue_depth);
  lower(device->max_cqe, limits.completions);
  lower(device->max_sge, limits.segments);
  lower(device->max_sge_rd, limits.segments);
  lower(device->max_qp_rd_atom, limits.read_depth);
  lower(device->max_qp_init_rd_atom, limits.read_depth);
  return result;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return fails(__func__) ? nullptr : created(ORIGINAL(ibv_alloc_pd)(context));
}

int ibv_dealloc_pd(ibv_pd* domain) {
  return destruction_fails(__func__, ORIGINAL(ibv_dealloc_pd), domain) ? errno : 0;
}

// The parentheses keep the macro of the same name away.
ibv_mr*(ibv_reg_mr)(ibv_pd* domain, void* address, std::size_t size, int access) {
  if (fails(__func__)) return nullptr;
  note_registration(static_cast<unsigned>(access));
  ibv_mr* const region = ORIGINAL(ibv_reg_mr)(domain, address, size, access);
  if (region != nullptr) add_region(*region, static_cast<unsigned>(access));
  return created(region);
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
  if (capacity > limits_of(*context).completions) return beyond_the_limits();
  ibv_cq* const queue = ORIGINAL(ibv_create_cq)(context, capacity, owner, channel, vector);
  if (queue != nullptr) add_completion_queue(*queue, capacity);
  return created(queue);
}

int ibv_destroy_cq(ibv_cq* queue) {
  remove_completion_queue(*queue);
  return destruction_fails(__func__, ORIGINAL(ibv_destroy_cq), queue) ? errno : 0;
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
  const std::size_t depth = attributes->attr.max_wr;
  ibv_srq* const queue = ORIGINAL(ibv_create_srq)(domain, attributes);
  if (queue != nullptr) add_shared_queue(*queue, depth);
  return created(queue);
}

int ibv_destroy_srq(ibv_srq* queue) {
  remove_shared_queue(*queue);
  return destruction_fails(__func__, ORIGINAL(ibv_destroy_srq), queue) ? errno : 0;
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) {
  if (fails(__func__)) return nullptr;
  const ibv_qp_cap wanted = attributes->cap;
  if (!fits(wanted, limits_of(*domain->context))) return beyond_the_limits();
  ibv_qp* const queue_pair = ORIGINAL(ibv_create_qp)(domain, attributes);
  // The software devices round up, which would hide a miscount.
  attributes->cap = wanted;
  if (queue_pair != nullptr) add_queue_pair(*queue_pair, *attributes);
  return created(queue_pair);
}

int ibv_modify_qp(ibv_qp* queue_pair, ibv_qp_attr* attributes, int mask) {
  if (fails(__func__)) return errno;
  if ((mask & IBV_QP_MAX_QP_RD_ATOMIC) != 0) set_read_depth(*queue_pair, attributes->max_rd_atomic);
  return ORIGINAL(ibv_modify_qp)(queue_pair, attributes, mask);
}

int ibv_destroy_qp(ibv_qp* queue_pair) {
  remove_queue_pair(*queue_pair);
  return destruction_fails(__func__, ORIGINAL(ibv_destroy_qp), queue_pair) ? errno : 0;
}
