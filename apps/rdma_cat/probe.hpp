#pragma once

#include <asio_rdma/basic_socket.hpp>
#include <boost/asio/io_context.hpp>

#include "common/command_line.hpp"
#include "rdma_cat/relay.hpp"

namespace programs {

/// Connects as a `Stream`, or else as a `MessageSocket`, says so and closes. Throws if neither is
/// accepted.
void probe(boost::asio::io_context& context, const RelayOptions& options);

/// Says nothing if RDMA was the only choice.
void say_transport(const asio_rdma::BasicSocket& socket, const RelayOptions& options);

}  // namespace programs
