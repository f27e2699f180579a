#include "socket/opened_socket.hpp"

#include "cm/server_addresses.hpp"
#include "device/addresses.hpp"

namespace asio_rdma::detail {

OpenedSocket::OpenedSocket(const asio::ip::tcp& protocol, TransportPolicy policy)
    : local_(protocol, 0), policy_(policy) {
  if (policy != TransportPolicy::rdma_only) tcp_ = TcpSocket(protocol);
}

OpenedSocket::OpenedSocket(TcpSocket tcp) noexcept
    : local_(tcp.local_endpoint()), policy_(TransportPolicy::tcp_only), tcp_(std::move(tcp)) {}

// Any port at all is vacant unless this machine has no rdma_cm.
void OpenedSocket::require_free_for_rdma(const Endpoint& local) {
  if (local.port() == 0 || is_vacant({local.protocol(), local.port()})) return;
  if (!is_vacant({local.protocol(), 0})) return;
  throw verbs::Failure(asio::error::address_in_use, "cannot bind to " + to_string(local));
}

void OpenedSocket::bind(const Endpoint& local, const SocketOptions& options) {
  if (is_bound())
    throw verbs::Failure(asio::error::invalid_argument, "the stream is bound already");
  if (!tcp_) {
    tcp_ = TcpSocket(local_.protocol());
    tcp_.set_options(options);
  }
  tcp_.bind(local);
  local_ = tcp_.local_endpoint();
}

TcpSocket OpenedSocket::take_tcp_socket() noexcept {
  if (policy_ == TransportPolicy::rdma_only) tcp_ = {};
  // iWARP binds the same port beside it.
  if (tcp_ && policy_ == TransportPolicy::prefer_rdma) tcp_.set_number(SOL_SOCKET, SO_REUSEADDR, 1);
  return std::move(tcp_);
}

}  // namespace asio_rdma::detail
