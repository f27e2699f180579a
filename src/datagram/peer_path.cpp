#include "datagram/peer_path.hpp"

#include <rdma/rdma_cma.h>

#include <algorithm>
#include <cstring>

#include "device/addresses.hpp"
#include "internals.hpp"

namespace asio_rdma {
namespace detail {
namespace {

using HeaderBytes = std::array<std::uint8_t, sizeof(ibv_grh)>;

constexpr std::size_t ipv4_start = 20;
constexpr std::size_t ipv4_source = ipv4_start + 12;
constexpr std::size_t ipv6_source = 8;

bool holds_ipv4(const HeaderBytes& bytes) noexcept {
  if (bytes[ipv4_start] != 0x45) return false;
  if (bytes[0] >> 4 != 6) return true;
  // The bytes before an IPv4 header are undefined, so it can look like both. Its checksum decides.
  unsigned sum = 0;
  for (std::size_t at = ipv4_start; at < bytes.size(); at += 2) {
    sum += static_cast<unsigned>(bytes[at] << 8 | bytes[at + 1]);
  }
  return sum % 0xffff == 0;
}

}  // namespace

Gid source_of(const ibv_grh& routing_header) noexcept {
  HeaderBytes bytes{};
  std::memcpy(bytes.data(), &routing_header, bytes.size());
  Gid gid{};
  if (holds_ipv4(bytes)) {
    gid[10] = gid[11] = 0xff;
    std::copy_n(&bytes[ipv4_source], 4, &gid[12]);
  } else {
    std::copy_n(&bytes[ipv6_source], gid.size(), gid.begin());
  }
  return gid;
}

DatagramPeer to_peer(const PeerPath& path) {
  DatagramPeer peer;
  Internals::path(peer) = std::make_shared<const PeerPath>(path);
  return peer;
}

}  // namespace detail

asio::ip::address DatagramPeer::address() const {
  if (!path_) return {};
  return detail::with_scope(detail::to_address(path_->gid), path_->interface);
}

std::uint32_t DatagramPeer::queue_pair_number() const noexcept {
  return path_ ? path_->queue_pair_number : 0;
}

bool DatagramPeer::operator==(const DatagramPeer& other) const noexcept {
  if (!path_ || !other.path_) return path_ == other.path_;
  // Within an InfiniBand subnet a datagram may come with or without its GID.
  const bool both_global = path_->gid != Gid() && other.path_->gid != Gid();
  return path_->queue_pair_number == other.path_->queue_pair_number &&
         (both_global ? path_->gid == other.path_->gid : path_->lid == other.path_->lid);
}

DatagramPeer Datagram::sender() const {
  if (!message_) return {};
  detail::PeerPath::Received received{origin_, {}};
  static_assert(sizeof received.routing_header == routing_header_size);
  std::memcpy(&received.routing_header, message_.data().data(), routing_header_size);
  return detail::to_peer({
      .port = origin_.port,
      .gid = origin_.has_routing_header ? detail::source_of(received.routing_header) : Gid(),
      .lid = origin_.lid,
      .queue_pair_number = origin_.queue_pair_number,
      .queue_key = RDMA_UDP_QKEY,
      .route = received,
      .interface = origin_.interface,
  });
}

}  // namespace asio_rdma
