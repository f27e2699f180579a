#pragma once

#include <asio_rdma/detail/asio.hpp>

/// Whether the library may pin the program's memory unasked, for one transfer. If not, it copies.
namespace asio_rdma::detail {

/// For memory that the adapter will write.
bool may_pin_target() noexcept;

/// For memory that the adapter will only read. A pin gives the process a copy of its own, for good,
/// of each page that it only borrows: from a private file mapping, or from its parent.
bool may_pin_source(asio::const_buffer bytes);

}  // namespace asio_rdma::detail
