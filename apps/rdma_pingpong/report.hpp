#pragma once

#include <asio_rdma/direct_connector.hpp>
#include <chrono>
#include <string>

#include "rdma_pingpong/options.hpp"

// The output, in ibv_rc_pingpong's very words, since scripts read it.

namespace programs {

std::string local_address_line(const asio_rdma::QueuePairAddress& address);
std::string remote_address_line(const asio_rdma::QueuePairAddress& address);
std::string result_lines(const PingpongOptions& options, std::chrono::duration<double> elapsed);

}  // namespace programs
