#pragma once

#include "rdma_pingpong/options.hpp"

namespace programs {

/// One whole run, as the client or as the server. Throws if it fails.
void run_pingpong(const PingpongOptions& options);

}  // namespace programs
