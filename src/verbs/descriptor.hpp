#pragma once

#include <fcntl.h>

#include <cerrno>

#include "verbs/failure.hpp"

namespace asio_rdma::verbs {

/// Asio stopped doing this as a side effect of `async_wait` in Boost 1.86.
inline void make_non_blocking(int descriptor) {
  const int flags = fcntl(descriptor, F_GETFL);
  if (flags < 0 || fcntl(descriptor, F_SETFL, flags | O_NONBLOCK) < 0) fail_call("fcntl", errno);
}

}  // namespace asio_rdma::verbs
