#pragma once

#include <asio_rdma/detail/socket_options.hpp>
#include <asio_rdma/fallback_options.hpp>
#include <optional>

#include "socket/tcp_socket.hpp"

namespace asio_rdma::detail {

/// What a `Stream` has from `open` until it is connected: an address family, perhaps an address,
/// and the kernel's socket if it may use TCP. Its calls throw a `Failure`.
class OpenedSocket {
 public:
  /// For a connect that opens the stream itself.
  explicit OpenedSocket(const asio::ip::tcp& protocol) noexcept : local_(protocol, 0) {}
  OpenedSocket(const asio::ip::tcp& protocol, TransportPolicy policy);
  /// Takes over a socket of the program's.
  explicit OpenedSocket(TcpSocket tcp) noexcept;

  /// Throws if rdma_cm has given `local`'s port away. Slow, and needs no lock.
  static void require_free_for_rdma(const Endpoint& local);
  void bind(const Endpoint& local, const SocketOptions& options);

  [[nodiscard]] const Endpoint& local_endpoint() const noexcept { return local_; }
  [[nodiscard]] bool is_bound() const noexcept { return local_.port() != 0; }
  /// Null unless the stream may use TCP.
  [[nodiscard]] const TcpSocket* tcp_socket() const noexcept {
    return tcp_ && policy_ != TransportPolicy::rdma_only ? &tcp_ : nullptr;
  }
  [[nodiscard]] bool uses_only_tcp() const noexcept { return policy_ == TransportPolicy::tcp_only; }
  /// For the connect. It may be empty.
  TcpSocket take_tcp_socket() noexcept;

 private:
  Endpoint local_;
  TransportPolicy policy_ = TransportPolicy::rdma_only;
  /// On RDMA alone, it only checks the bound address and picks its port.
  TcpSocket tcp_;
};

}  // namespace asio_rdma::detail
