#pragma once

#include "rdma_client/options.hpp"

namespace programs {

/// Runs the test for each size and prints its result. Throws on a failure.
void run_tests(const ClientOptions& options);

}  // namespace programs
