#pragma once

#include <atomic>

#include "verbs/observed_call.hpp"
#include "verbs/rdma_core.hpp"

/// A forked child shares its parent's queues and descriptors. If it posted, polled or destroyed
/// anything, the parent's connections would break. So there every call fails or does nothing.
namespace asio_rdma::verbs {

extern std::atomic<bool> forked_after_use;

inline bool in_forked_child() noexcept { return forked_after_use.load(std::memory_order_relaxed); }

[[noreturn]] void fail_forked();

inline void refuse_in_forked_child() {
  if (in_forked_child()) fail_forked();
}

/// Comes before every first step into rdma-core.
void begin_use();

/// False before Linux 5.13, and with `RDMAV_FORK_SAFE`: libibverbs then hides every registered page
/// from children.
bool children_inherit_pinned_pages() noexcept;

/// A deleter that leaves the parent's objects alone.
template <auto Destroy>
struct DestroyWith {
  template <class Object>
  void operator()(Object* object) const noexcept {
    if (in_forked_child()) return;
    const ObservedCall call(destroying_call<Object>);
    (core().*Destroy)(object);
    if (!destroying_call<Object>.empty()) call.end(0);
  }
};

}  // namespace asio_rdma::verbs
