#include "verbs/queue_pair.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>

namespace asio_rdma::verbs {
namespace {

// Roughly what mlx5 pins for a request. Only for explaining a failure.
constexpr std::size_t bytes_per_request = 256;

// Every device takes queues this deep, so a refusal below it has another cause.
constexpr std::uint32_t safe_depth = 1024;

/// No query tells the inline limit, or which depth goes with how many segments. So try, and
/// retreat.
bool lower(ibv_qp_cap& wish) noexcept {
  if (wish.max_inline_data > 0) {
    wish.max_inline_data = wish.max_inline_data > 16 ? std::bit_floor(wish.max_inline_data - 1) : 0;
  } else if (wish.max_send_sge > 1) {
    wish.max_send_sge /= 2;
  } else if (wish.max_send_wr > safe_depth) {
    wish.max_send_wr /= 2;
  } else {
    return false;
  }
  return true;
}

}  // namespace

QueuePair::QueuePair(std::shared_ptr<CmId> id, std::shared_ptr<const ProtectionDomain> domain,
                     CompletionShare completions, const ibv_qp_cap& wanted,
                     std::shared_ptr<SharedReceiveQueue> shared_receives)
    : id_(std::move(id)),
      domain_(std::move(domain)),
      completions_(std::move(completions)),
      shared_receives_(std::move(shared_receives)),
      capacities_(wanted) {
  refuse_in_forked_child();
  for (;;) {
    ibv_qp_init_attr attributes{};
    attributes.qp_type = id_ ? id_->get()->qp_type : IBV_QPT_RC;
    attributes.send_cq = attributes.recv_cq = completions_.queue().get();
    attributes.srq = shared_receives_ ? shared_receives_->get() : nullptr;
    attributes.cap = capacities_;
    errno = 0;
    if (!id_) {
      qp_.reset(ibv_create_qp(domain_->get(), &attributes));
    } else if (rdma_create_qp(id_->get(), domain_->get(), &attributes) == 0) {
      qp_.reset(id_->get()->qp);
    }
    if (qp_) {
      capacities_.max_inline_data =
          std::min(capacities_.max_inline_data, attributes.cap.max_inline_data);
      return;
    }
    const int number = errno;
    if (number != EINVAL || (id_ && id_->request_is_stale()) || !lower(capacities_)) {
      fail_allocation(id_ ? "rdma_create_qp" : "ibv_create_qp", number,
                      (wanted.max_send_wr + wanted.max_recv_wr) * bytes_per_request);
    }
  }
}

// rdma_destroy_qp in two steps, so that the event channel is not held up if the second one blocks.
QueuePair::~QueuePair() {
  if (id_) id_->detach_queue_pair();
  const SigpipeGuard guard(raises_sigpipe_);
  qp_.reset();
}

void QueuePair::modify(ibv_qp_attr& attributes, int mask) {
  refuse_in_forked_child();
  check("ibv_modify_qp", ibv_modify_qp(get(), &attributes, mask));
}

void QueuePair::move_to_error() {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_ERR;
  modify(attributes, IBV_QP_STATE);
}

void QueuePair::set_rnr_timer(std::uint8_t code) {
  ibv_qp_attr attributes{};
  attributes.min_rnr_timer = code;
  modify(attributes, IBV_QP_MIN_RNR_TIMER);
}

}  // namespace asio_rdma::verbs
