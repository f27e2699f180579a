#pragma once

namespace asio_rdma::detail {

/// `IBV_ACCESS_RELAXED_ORDERING`, or 0 if `ASIO_RDMA_RELAXED_ORDERING` switches it off. For buffers
/// of the library's that it reads only after a completion. Throws a `Failure` for a wrong value.
unsigned bulk_ordering();

}  // namespace asio_rdma::detail
