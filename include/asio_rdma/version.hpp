#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <string_view>

// The version of these headers.
#define ASIO_RDMA_VERSION_MAJOR 0
#define ASIO_RDMA_VERSION_MINOR 2
#define ASIO_RDMA_VERSION_PATCH 0
/// One number to compare, formed as `BOOST_VERSION` is: 1.2.3 is 100203.
#define ASIO_RDMA_VERSION \
  (ASIO_RDMA_VERSION_MAJOR * 100000 + ASIO_RDMA_VERSION_MINOR * 100 + ASIO_RDMA_VERSION_PATCH)

namespace asio_rdma {

/// The version of the compiled library, as "MAJOR.MINOR.PATCH".
std::string_view version() noexcept;

}  // namespace asio_rdma
