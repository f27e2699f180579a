#include "verbs/protection_domain.hpp"

#include <cerrno>

#include "verbs/arguments.hpp"
#include "verbs/failure.hpp"
#include "verbs/rdma_core.hpp"

namespace asio_rdma::verbs {

ProtectionDomain::ProtectionDomain(DeviceContext::Pointer device) : device_(std::move(device)) {
  refuse_in_forked_child();
  const ObservedCall call("ibv_alloc_pd");
  pd_.reset(core().ibv_alloc_pd(device_->get()));
  call.end(pd_ ? 0 : errno);
  if (!pd_) fail_allocation("ibv_alloc_pd", errno, 0);
}

Registration::Registration(const ProtectionDomain& domain, void* address, std::size_t size,
                           unsigned access, PinCharge charge)
    : charge_(charge ? std::move(charge) : PinCharge::required(pinned_size(size, address))) {
  refuse_in_forked_child();
  // MANA would refuse the region, where other devices without atomics ignore the flag.
  if (domain.device()->attributes().atomic_cap == IBV_ATOMIC_NONE) {
    access &= ~unsigned{IBV_ACCESS_REMOTE_ATOMIC};
  }
  domain.origin().note_use();
  const ObservedCall call("ibv_reg_mr");
  // This entry point drops relaxed ordering for a kernel that does not know it.
  mr_.reset(core().ibv_reg_mr_iova2(domain.get(), address, size,
                                    reinterpret_cast<std::uintptr_t>(address), access));
  call.end(mr_ ? 0 : errno, [&] { return describe_registration(size, access, get()); });
  if (mr_) return;
  if (errno == EFAULT) {
    throw Failure(system_code(EFAULT),
                  "ibv_reg_mr cannot pin " + std::to_string(size) +
                      " bytes that are not all mapped, or not all writable, or are a shared "
                      "mapping of a file, which Linux may refuse",
                  EFAULT);
  }
  fail_allocation("ibv_reg_mr", errno, size);
}

}  // namespace asio_rdma::verbs
