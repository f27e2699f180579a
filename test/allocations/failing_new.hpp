#pragma once

#include <atomic>
#include <cstddef>

// What the program's own operator new counts and obeys.
namespace asio_rdma::test {

/// If it is not 0, so many calls of operator new from now, one fails.
inline thread_local std::size_t failing_allocation = 0;
inline std::atomic<std::ptrdiff_t> live_blocks = 0;

}  // namespace asio_rdma::test
