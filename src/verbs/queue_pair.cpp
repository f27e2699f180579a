#include "verbs/queue_pair.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>

#include "verbs/rdma_core.hpp"

namespace asio_rdma::verbs {
namespace {

// Every device takes queues this deep, so a refusal below it has another cause.
constexpr std::uint32_t safe_depth = 1024;

/// What mlx5 pins for the two queues.
std::size_t bytes_for(const ibv_qp_cap& queues, bool has_short_slots) noexcept {
  constexpr std::size_t entry = 16;
  constexpr std::size_t block = 64;
  const std::size_t payload = std::max<std::size_t>(entry * queues.max_send_sge,
                                                    queues.max_inline_data + sizeof(std::uint32_t));
  const std::size_t slot = ((has_short_slots ? 32 : 192) + payload + block - 1) / block * block;
  return std::bit_ceil(slot * queues.max_send_wr) + entry * std::bit_ceil(queues.max_recv_wr);
}

/// `rdma_create_qp` for sends, writes and reads alone. mlx4 knows no such wish.
int create_with_short_slots(rdma_cm_id* id, ibv_pd* domain, ibv_qp_init_attr& attributes) noexcept {
  ibv_qp_init_attr_ex extended{};
  extended.qp_type = attributes.qp_type;
  extended.send_cq = attributes.send_cq;
  extended.recv_cq = attributes.recv_cq;
  extended.cap = attributes.cap;
  extended.pd = domain;
  extended.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  extended.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE |
                            IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_RDMA_READ;
  if (core().rdma_create_qp_ex(id, &extended) == 0) {
    attributes.cap = extended.cap;
    return 0;
  }
  return errno == ENOMEM ? -1 : core().rdma_create_qp(id, domain, &attributes);
}

bool lower_entry_size(ibv_qp_cap& wish) noexcept {
  if (wish.max_inline_data > 0) {
    wish.max_inline_data = wish.max_inline_data > 16 ? std::bit_floor(wish.max_inline_data - 1) : 0;
  } else if (wish.max_send_sge > 1) {
    wish.max_send_sge /= 2;
  } else {
    return false;
  }
  return true;
}

/// No query tells the inline limit, or which depth goes with which size of entry. So try, and
/// retreat. A shallower queue may have room for all that was `wanted` of its entries.
bool lower(ibv_qp_cap& wish, const ibv_qp_cap& wanted) noexcept {
  if (lower_entry_size(wish)) return true;
  if (wish.max_send_wr <= safe_depth) return false;
  const std::uint32_t depth = wish.max_send_wr / 2;
  wish = wanted;
  wish.max_send_wr = depth;
  return true;
}

}  // namespace

QueuePair::QueuePair(std::shared_ptr<CmId> id, std::shared_ptr<const ProtectionDomain> domain,
                     CompletionShare completions, ibv_qp_cap wanted,
                     std::shared_ptr<SharedReceiveQueue> shared_receives, Operations operations)
    : id_(std::move(id)),
      domain_(std::move(domain)),
      completions_(std::move(completions)),
      shared_receives_(std::move(shared_receives)),
      port_number_(id_ ? id_->port_number() : 0) {
  refuse_in_forked_child();
  if (domain_->device()->behaviour().ignores_inline) wanted.max_inline_data = 0;
  capacities_ = wanted;
  const bool has_short_slots = operations == Operations::of_sockets &&
                               domain_->device()->behaviour().sizes_slots_by_operations;
  charge_ = domain_->device()->charge_for_queue(bytes_for(wanted, has_short_slots));
  const std::string_view name = id_ ? "rdma_create_qp" : "ibv_create_qp";
  for (;;) {
    ibv_qp_init_attr attributes{};
    attributes.qp_type = id_ ? id_->get()->qp_type : IBV_QPT_RC;
    attributes.send_cq = attributes.recv_cq = completions_.queue().get();
    attributes.srq = shared_receives_ ? shared_receives_->get() : nullptr;
    attributes.cap = capacities_;
    const ibv_qp_cap tried = capacities_;
    const ObservedCall call(name);
    errno = 0;
    if (!id_) {
      qp_.reset(core().ibv_create_qp(domain_->get(), &attributes));
    } else if ((has_short_slots
                    ? create_with_short_slots(id_->get(), domain_->get(), attributes)
                    : core().rdma_create_qp(id_->get(), domain_->get(), &attributes)) == 0) {
      qp_.reset(id_->get()->qp);
    }
    if (qp_) {
      capacities_.max_inline_data =
          std::min(capacities_.max_inline_data, attributes.cap.max_inline_data);
      return;
    }
    // bnxt_re refuses a wish without setting errno.
    const int number = errno != 0 ? errno : EINVAL;
    if (number != EINVAL || (id_ && id_->request_is_stale()) || !lower(capacities_, wanted)) {
      fail_allocation(name, number, bytes_for(wanted, has_short_slots));
    }
    // The last try is the caller's to report.
    call.end(number, [&] { return verbs::describe(tried); });
  }
}

// rdma_destroy_qp in two steps, so that the event channel is not held up if the second one blocks.
QueuePair::~QueuePair() {
  if (id_) id_->detach_queue_pair();
  const SigpipeGuard guard(raises_sigpipe_);
  qp_.reset();
}

std::optional<ibv_qp_state> QueuePair::query_state() const noexcept {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr unused{};
  if (in_forked_child() || core().ibv_query_qp(get(), &attributes, IBV_QP_STATE, &unused) != 0)
    return {};
  // rdma_cm never leaves a queue pair in RESET. Older Soft-iWARP leaves the field at that 0.
  if (id_ && attributes.qp_state == IBV_QPS_RESET) return {};
  return attributes.qp_state;
}

std::string QueuePair::describe() const {
  return "qp_num " + std::to_string(get()->qp_num) + ", " + verbs::describe(capacities_);
}

void QueuePair::modify(ibv_qp_attr& attributes, int mask) {
  refuse_in_forked_child();
  const ObservedCall call("ibv_modify_qp");
  const int result = core().ibv_modify_qp(get(), &attributes, mask);
  call.end(result == 0 ? 0 : reason_for(result), [&] { return verbs::describe(attributes, mask); });
  check("ibv_modify_qp", result);
  if ((mask & IBV_QP_PORT) != 0) port_number_ = attributes.port_num;
}

void QueuePair::move_to_error() {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_ERR;
  modify(attributes, IBV_QP_STATE);
}

bool QueuePair::has_failed() const noexcept {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  return !in_forked_child() &&
         core().ibv_query_qp(get(), &attributes, IBV_QP_STATE, &initial) == 0 &&
         attributes.qp_state == IBV_QPS_ERR;
}

void QueuePair::set_rnr_timer(std::uint8_t code) {
  ibv_qp_attr attributes{};
  attributes.min_rnr_timer = code;
  modify(attributes, IBV_QP_MIN_RNR_TIMER);
}

}  // namespace asio_rdma::verbs
