#pragma once

#include <asio_rdma/device.hpp>

#include "rdma_client/dialer.hpp"
#include "rdma_client/event_loop.hpp"

namespace programs {

/// Has one message above the MTU of `port` echoed, on a connection of its own, or throws. Small
/// messages pass on a link that drops every full packet, and would call that link healthy.
void try_large_message(EventLoop& loop, Dialer& dialer, const ClientOptions& options,
                       const asio_rdma::Port& port);

}  // namespace programs
