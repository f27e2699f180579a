#pragma once

#include <asio_rdma/detail/asio.hpp>

namespace asio_rdma {

/// An IPv4 or IPv6 address and a port. rdma_cm's ports are separate from TCP's, except on iWARP.
using Endpoint = asio::ip::tcp::endpoint;

}  // namespace asio_rdma
