#pragma once

#include <asio_rdma/detail/asio.hpp>

namespace asio_rdma {

/// The library writes to standard error, once each, that it has fallen back to TCP and that the
/// locked-memory limit has refused something. This silences both, as `ASIO_RDMA_QUIET=1` does.
void silence_notices(bool is_silent = true) noexcept;

}  // namespace asio_rdma
