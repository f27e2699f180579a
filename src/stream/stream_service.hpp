#pragma once

#include <asio_rdma/detail/executor.hpp>
#include <memory>

namespace asio_rdma::detail {

class StreamState;

/// Has the end of the executor's context call `abandon` on the stream, if that still exists.
void abandon_with_context(const asio::any_io_executor& executor, std::weak_ptr<StreamState> stream);

}  // namespace asio_rdma::detail
