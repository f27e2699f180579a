#include "verbs/rdma_core.hpp"

#include <dlfcn.h>

#include "verbs/failure.hpp"

namespace asio_rdma::verbs {
namespace {

#if defined(ASIO_RDMA_LINKS_RDMA_CORE)

RdmaCore open_rdma_core() noexcept {
#define ASIO_RDMA_ADDRESS(function, version) &::function,
  return {ASIO_RDMA_FOR_EACH_FUNCTION(ASIO_RDMA_ADDRESS)};
}

#else

void* require_loaded(void* found) {
  if (found != nullptr) return found;
  const char* const reason =
      ::dlerror();  // NOLINT(concurrency-mt-unsafe): glibc's is the thread's.
  throw Failure(error::no_rdma_core, reason != nullptr ? reason : "a function is missing");
}

// They stay open for good, and are global since the providers use their symbols.
RdmaCore open_rdma_core() {
  require_loaded(::dlopen("libibverbs.so.1", RTLD_NOW | RTLD_GLOBAL));
  void* const both = require_loaded(::dlopen("librdmacm.so.1", RTLD_NOW | RTLD_GLOBAL));
  // Only dlsym with RTLD_DEFAULT sees a preloaded function, which has no version.
  const auto find = [both](const char* name, const char* version) {
    require_loaded(::dlvsym(both, name, version));
    return require_loaded(::dlsym(RTLD_DEFAULT, name));
  };
#define ASIO_RDMA_ADDRESS(function, version) \
  reinterpret_cast<decltype(RdmaCore::function)>(find(#function, version)),
  return {ASIO_RDMA_FOR_EACH_FUNCTION(ASIO_RDMA_ADDRESS)};
}

#endif
#undef ASIO_RDMA_ADDRESS

}  // namespace

const RdmaCore& core() {
  static const RdmaCore functions = open_rdma_core();
  return functions;
}

}  // namespace asio_rdma::verbs
