#include "verbs/protection_domain.hpp"

#include <cerrno>

#include "verbs/failure.hpp"

namespace asio_rdma::verbs {

ProtectionDomain::ProtectionDomain(DeviceContext::Pointer device) : device_(std::move(device)) {
  refuse_in_forked_child();
  pd_.reset(ibv_alloc_pd(device_->get()));
  if (!pd_) fail_allocation("ibv_alloc_pd", errno, 0);
}

Registration::Registration(const ProtectionDomain& domain, void* address, std::size_t size,
                           unsigned access) {
  refuse_in_forked_child();
  // The function, not the macro: that one picks a newer entry point for flags that we never use.
  mr_.reset((ibv_reg_mr)(domain.get(), address, size, static_cast<int>(access)));
  if (mr_) return;
  if (errno == EFAULT) {
    throw Failure(system_code(EFAULT),
                  "ibv_reg_mr cannot pin " + std::to_string(size) +
                      " bytes that are not all mapped, or not all writable",
                  EFAULT);
  }
  fail_allocation("ibv_reg_mr", errno, size);
}

}  // namespace asio_rdma::verbs
