#pragma once

#include "socket/tcp_carrier.hpp"

namespace asio_rdma::detail {

/// A `Stream` on TCP. It adds nothing to the wire, so its peer is any TCP program.
class TcpStream final : public TcpCarrier {
 public:
  TcpStream(SocketView& socket, TcpSocket tcp, Clock::duration send_timeout)
      : TcpCarrier(socket, std::move(tcp), send_timeout) {}

  void advance() override;
  void shut_down(asio::socket_base::shutdown_type what) override;
  void close() override;

  [[nodiscard]] std::size_t available() const noexcept override;
  [[nodiscard]] Statistics statistics() const noexcept override;

 private:
  void serve_reads();
  void serve_writes();

  Statistics statistics_;
  bool drops_arrivals_ = false;
  bool is_closed_ = false;
};

}  // namespace asio_rdma::detail
