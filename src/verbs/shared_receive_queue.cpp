#include "verbs/shared_receive_queue.hpp"

#include <cerrno>

#include "verbs/arguments.hpp"
#include "verbs/rdma_core.hpp"

namespace asio_rdma::verbs {

SharedReceiveQueue::SharedReceiveQueue(std::shared_ptr<const ProtectionDomain> domain,
                                       std::size_t depth)
    : domain_(std::move(domain)) {
  // What mlx5 pins for a receive.
  constexpr std::size_t bytes_per_receive = 32;
  refuse_in_forked_child();
  charge_ = domain_->device()->charge_for_queue(depth * bytes_per_receive);
  ibv_srq_init_attr attributes{};
  attributes.attr.max_wr = static_cast<std::uint32_t>(depth);
  attributes.attr.max_sge = 1;
  const ObservedCall call("ibv_create_srq");
  srq_.reset(core().ibv_create_srq(domain_->get(), &attributes));
  call.end(srq_ ? 0 : errno, [&] { return "max_wr " + std::to_string(depth) + ", max_sge 1"; });
  if (!srq_) fail_allocation("ibv_create_srq", errno, depth * bytes_per_receive);
}

void SharedReceiveQueue::post_receive(ibv_recv_wr& chain) {
  refuse_in_forked_child();
  ibv_recv_wr* refused = nullptr;
  const int result = ibv_post_srq_recv(get(), &chain, &refused);
  if (post_observer() != nullptr)
    report_posts(*post_observer(), "ibv_post_srq_recv", chain, result);
  check("ibv_post_srq_recv", result);
}

}  // namespace asio_rdma::verbs
