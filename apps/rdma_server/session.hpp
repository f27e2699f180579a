#pragma once

#include <asio_rdma/connect_request.hpp>
#include <asio_rdma/memory_region.hpp>
#include <functional>
#include <optional>
#include <string>

#include "common/answer.hpp"
#include "common/request.hpp"
#include "rdma_server/budget.hpp"
#include "rdma_server/datagram_echo.hpp"
#include "rdma_server/needs.hpp"

namespace programs {

/// Serves one connection: echoes its messages or datagrams, or exposes memory to it, until the
/// client leaves.
class Session {
 public:
  /// Gets what went wrong, or nothing if the client simply left, on the request's executor. It may
  /// destroy the session.
  using EndHandler = std::function<void(const std::string& failure)>;

  /// Sets aside all that `request` needs. If that throws, `client` can still be rejected.
  Session(asio_rdma::ConnectRequest& client, const Request& request, Budget& budget,
          boost::asio::any_io_executor serving);

  /// As far as the device can serve it.
  [[nodiscard]] const Request& request() const { return request_; }

  void accept(asio_rdma::ConnectRequest& client, EndHandler on_end);

 private:
  void expose_memory(const asio_rdma::ProtectionDomain& domain);
  [[nodiscard]] Grant grant() const;
  void serve();
  void echo_datagrams();
  void echo_next();
  void end_task(asio_rdma::error_code error);

  boost::asio::any_io_executor home_;
  boost::asio::any_io_executor serving_;
  Request request_;
  Needs needs_;
  Budget::Share share_;
  asio_rdma::MemoryRegion memory_;
  asio_rdma::Connection connection_;
  std::optional<DatagramEcho> datagram_echo_;
  std::size_t tasks_ = 1;
  std::string failure_;
  EndHandler on_end_;
};

}  // namespace programs
