#include "verbs/fork_guard.hpp"

#include <infiniband/verbs.h>
#include <pthread.h>

#include <cstdlib>

#include "verbs/descriptor_limit.hpp"
#include "verbs/failure.hpp"
#include "verbs/rdma_core.hpp"

namespace asio_rdma::verbs {

std::atomic<bool> forked_after_use{false};

[[gnu::noinline]] void fail_forked() {
  throw Failure(error::forked, "this process is a forked child");
}

void begin_use() {
  [[maybe_unused]] static const bool prepared = [] {
    require_free_descriptors("loading rdma-core's providers", descriptors_for_listing);
    core();  // So that a fork of a process without rdma-core changes nothing.
    note_user();
    pthread_atfork(nullptr, nullptr, [] { forked_after_use = true; });
    // Before Linux 5.13 a fork could move pinned pages away from under the adapter. This fails if
    // other code has registered memory already, and then nothing more can be done.
    if (core().ibv_is_fork_initialized() == IBV_FORK_DISABLED) core().ibv_fork_init();
    return true;
  }();
  refuse_in_forked_child();
}

bool children_inherit_pinned_pages() noexcept {
  // Before release 51, libibverbs obeys these variables even where it says that there is no need.
  static const bool inherit = core().ibv_is_fork_initialized() == IBV_FORK_UNNEEDED &&
                              // NOLINTNEXTLINE(concurrency-mt-unsafe)
                              !std::getenv("RDMAV_FORK_SAFE") && !std::getenv("IBV_FORK_SAFE");
  return inherit;
}

}  // namespace asio_rdma::verbs
