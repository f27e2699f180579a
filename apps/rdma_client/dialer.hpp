#pragma once

#include <asio_rdma/connection.hpp>
#include <boost/asio/io_context.hpp>
#include <functional>
#include <optional>
#include <random>

#include "common/answer.hpp"
#include "common/request.hpp"
#include "rdma_client/options.hpp"

namespace programs {

/// A connection, and what was agreed for it.
struct Link {
  asio_rdma::Connection connection;
  Request request;  ///< With the depth that both ends can bear.
  Grant grant;
  bool is_ours = false;  ///< If not, the server knows nothing of the request.
};

/// Makes connections to the server, each with the handshake.
class Dialer {
 public:
  using Handler = std::function<void(Link)>;
  using FailureHandler = std::function<void(const std::string& reason)>;

  /// Throws if the options name a device that cannot be used.
  Dialer(boost::asio::io_context& context, const ClientOptions& options);

  /// Gives `request` a seed of its own and connects. Without `on_failure`, a failure is thrown
  /// from the context.
  void dial(Request request, Handler on_link, FailureHandler on_failure = {});

 private:
  [[nodiscard]] std::string describe_failure(asio_rdma::error_code error,
                                             const asio_rdma::Connection& connection) const;

  boost::asio::io_context& context_;
  const ClientOptions& options_;
  boost::asio::ip::address source_;
  std::optional<asio_rdma::Endpoint> server_;  ///< Once known, so that all reach the same one.
  std::mt19937_64 seeds_{std::random_device()()};
};

}  // namespace programs
