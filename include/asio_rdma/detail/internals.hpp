#pragma once

namespace asio_rdma::detail {

/// The one friend of the public classes: through it the compiled library reaches their state.
struct Internals;

}  // namespace asio_rdma::detail
