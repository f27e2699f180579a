#pragma once

#include <asio_rdma/connect_request.hpp>
#include <asio_rdma/datagram_socket.hpp>
#include <functional>
#include <string>

#include "common/request.hpp"

namespace programs {

/// One client's datagram socket, which sends each datagram back with its immediate data.
class DatagramEcho {
 public:
  /// Gets what went wrong, or nothing after `stop`. It may destroy the echo.
  using EndHandler = std::function<void(const std::string& failure)>;

  /// Binds to a free port at the address that `client` has reached. Throws if it cannot, or if the
  /// request's size is above the MTU.
  DatagramEcho(const boost::asio::any_io_executor& executor,
               const asio_rdma::ConnectRequest& client, const Request& request);

  [[nodiscard]] const asio_rdma::DatagramSocket& socket() const { return socket_; }

  void start(EndHandler on_end);
  void stop() { socket_.close(); }

 private:
  void echo_next();
  void end_task(asio_rdma::error_code error);

  asio_rdma::DatagramSocket socket_;
  std::uint64_t size_;
  std::size_t tasks_;
  std::string failure_;
  EndHandler on_end_;
};

}  // namespace programs
