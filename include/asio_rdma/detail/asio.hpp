#pragma once

#include <asio_rdma/detail/needs_cxx20.hpp>
#include <boost/asio/buffer.hpp>
#include <boost/asio/error.hpp>

namespace asio_rdma {

namespace asio = boost::asio;

}  // namespace asio_rdma
