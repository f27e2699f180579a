#pragma once

#include <functional>

namespace asio_rdma::detail {

/// Runs a call that may block for minutes on a thread of its own, which nobody waits for. So `job`
/// must own all that it uses. Throws a `Failure` if there is no thread to be had.
void run_in_background(std::function<void()> job);

}  // namespace asio_rdma::detail
