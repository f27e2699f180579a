#include "verbs/shared_receive_queue.hpp"

#include <cerrno>

namespace asio_rdma::verbs {

SharedReceiveQueue::SharedReceiveQueue(std::shared_ptr<const ProtectionDomain> domain,
                                       std::size_t depth)
    : domain_(std::move(domain)) {
  // What mlx5 pins for a receive. Only for explaining a failure.
  constexpr std::size_t bytes_per_receive = 32;
  refuse_in_forked_child();
  ibv_srq_init_attr attributes{};
  attributes.attr.max_wr = static_cast<std::uint32_t>(depth);
  attributes.attr.max_sge = 1;
  srq_.reset(ibv_create_srq(domain_->get(), &attributes));
  if (!srq_) fail_allocation("ibv_create_srq", errno, depth * bytes_per_receive);
}

void SharedReceiveQueue::post_receive(ibv_recv_wr& chain) {
  refuse_in_forked_child();
  ibv_recv_wr* refused = nullptr;
  check("ibv_post_srq_recv", ibv_post_srq_recv(get(), &chain, &refused));
}

}  // namespace asio_rdma::verbs
