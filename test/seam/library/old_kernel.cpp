// With SEAM_OLD_KERNEL set, libibverbs answers as it does before Linux 5.13.

#include <infiniband/verbs.h>

#include <cstdlib>

#include "seam/library/original.hpp"

ibv_fork_status ibv_is_fork_initialized() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (std::getenv("SEAM_OLD_KERNEL") != nullptr) return IBV_FORK_DISABLED;
  return ORIGINAL(ibv_is_fork_initialized)();
}
