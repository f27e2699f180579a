#pragma once

#include <infiniband/verbs.h>

#include <memory>

#include "verbs/failure.hpp"
#include "verbs/fork_guard.hpp"
#include "verbs/protection_domain.hpp"

namespace asio_rdma::verbs {

/// Where receives are posted: a queue pair, or a queue that several share.
class ReceiveTarget {
 public:
  virtual void post_receive(ibv_recv_wr& chain) = 0;

  /// From now on `observer` hears of every work request.
  void observe_posts(CallObserver& observer) noexcept { post_observer_ = &observer; }
  [[nodiscard]] CallObserver* post_observer() const noexcept { return post_observer_; }

 protected:
  ~ReceiveTarget() = default;

 private:
  CallObserver* post_observer_ = nullptr;
};

class SharedReceiveQueue final : public ReceiveTarget {
 public:
  SharedReceiveQueue(std::shared_ptr<const ProtectionDomain> domain, std::size_t depth);

  [[nodiscard]] ibv_srq* get() const noexcept { return srq_.get(); }

  void post_receive(ibv_recv_wr& chain) override;

 private:
  std::shared_ptr<const ProtectionDomain> domain_;
  PinCharge charge_;
  std::unique_ptr<ibv_srq, DestroyWith<&RdmaCore::ibv_destroy_srq>> srq_;
};

}  // namespace asio_rdma::verbs
