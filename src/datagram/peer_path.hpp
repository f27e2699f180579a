#pragma once

#include <infiniband/verbs.h>

#include <asio_rdma/datagram.hpp>
#include <asio_rdma/device.hpp>
#include <variant>

namespace asio_rdma::detail {

/// What stands behind a `DatagramPeer`.
struct PeerPath {
  /// Turning it into a path takes system calls, so that waits until someone answers.
  struct Received {
    Origin origin;
    ibv_grh routing_header;
  };

  /// The socket's `DatagramPort` through which it is reached, by its id's serial.
  std::uint64_t port = 0;
  Gid gid{};
  std::uint16_t lid = 0;
  std::uint32_t queue_pair_number = 0;
  std::uint32_t queue_key = 0;
  std::variant<ibv_ah_attr, Received> route;
  /// The scope of a link-local address.
  unsigned interface = 0;
};

DatagramPeer to_peer(const PeerPath& path);

/// The source in the 40 bytes before a datagram: InfiniBand's or IPv6's header, or IPv4's in the
/// last 20 of them.
Gid source_of(const ibv_grh& routing_header) noexcept;

}  // namespace asio_rdma::detail
