#include "seam/library/devices.hpp"

#include <cerrno>
#include <map>
#include <mutex>

#include "seam/library/original.hpp"
#include "seam/library/queues.hpp"

namespace seam {
namespace {

std::mutex mutex;
auto& providers = *new std::map<const ibv_context*, Provider>;

int query_port(ibv_context* context, std::uint8_t number, ibv_port_attr* port, std::size_t size) {
  if (fails("ibv_query_port")) return errno;
  return provider_of(*context).query_port(context, number, port, size);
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
  providers[&context] = {context.ops, extended.query_port, attributes.max_sge_rd};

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

}  // namespace seam
