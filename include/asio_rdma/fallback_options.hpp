#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <chrono>
#include <cstdint>

namespace asio_rdma {

/// Which transports a `Stream`, a `MessageSocket` or one of their acceptors uses.
///
/// The environment variable `ASIO_RDMA_TRANSPORT` overrides the policy of every such object, with
/// one of these names. It is read at each connect, and when an acceptor binds.
enum class TransportPolicy {
  rdma_only,
  prefer_rdma,  ///< A client takes RDMA where it can. An acceptor serves both, on one port.
  tcp_only,     ///< Touches no RDMA device.
};

/// When a socket uses TCP. Only `prefer_rdma` heeds the fields after `policy`.
struct FallbackOptions {
  TransportPolicy policy = TransportPolicy::rdma_only;
  /// How long a server may answer no RDMA request before a client tries TCP beside it. This end's
  /// own steps do not count. TCP always gets the last 2 s, or half, of `connect_timeout`.
  std::chrono::steady_clock::duration head_start = std::chrono::seconds(2);
  /// The process's clients go straight to TCP for a server whose RDMA was silent, but for one in
  /// each such period.
  std::chrono::steady_clock::duration retry_rdma_after = std::chrono::minutes(5);
  /// iWARP's ports are TCP's, so it needs a port of its own, the same at both ends. With 0, iWARP
  /// devices are not used.
  std::uint16_t iwarp_port = 0;
};

/// How often this process has preferred RDMA and got only TCP. It counts connects, and
/// acceptors that began without RDMA.
std::uint64_t fallback_count() noexcept;

}  // namespace asio_rdma
