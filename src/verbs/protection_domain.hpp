#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include "verbs/device_context.hpp"
#include "verbs/fork_guard.hpp"
#include "verbs/pin_budget.hpp"

namespace asio_rdma::verbs {

/// Always our own: librdmacm frees its default domain with the device's last id.
class ProtectionDomain {
 public:
  explicit ProtectionDomain(DeviceContext::Pointer device);

  [[nodiscard]] ibv_pd* get() const noexcept { return pd_.get(); }
  [[nodiscard]] const DeviceContext::Pointer& device() const noexcept { return device_; }
  [[nodiscard]] const SharedOrigin& origin() const noexcept { return origin_; }

 private:
  DeviceContext::Pointer device_;
  SharedOrigin origin_{"ibv_alloc_pd"};
  std::unique_ptr<ibv_pd, DestroyWith<&RdmaCore::ibv_dealloc_pd>> pd_;
};

/// Pinned memory. Its owner keeps the domain alive.
class Registration {
 public:
  /// Without a `charge` for it, the memory counts as required.
  Registration(const ProtectionDomain& domain, void* address, std::size_t size, unsigned access,
               PinCharge charge);

  [[nodiscard]] std::size_t pinned_bytes() const noexcept { return charge_.size(); }
  [[nodiscard]] ibv_mr* get() const noexcept { return mr_.get(); }
  [[nodiscard]] std::uint32_t local_key() const noexcept { return mr_->lkey; }
  [[nodiscard]] std::uint32_t remote_key() const noexcept { return mr_->rkey; }

 private:
  PinCharge charge_;
  std::unique_ptr<ibv_mr, DestroyWith<&RdmaCore::ibv_dereg_mr>> mr_;
};

}  // namespace asio_rdma::verbs
