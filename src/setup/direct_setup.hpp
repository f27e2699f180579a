#pragma once

#include <asio_rdma/direct_connector.hpp>
#include <memory>
#include <optional>

#include "connection/established.hpp"

namespace asio_rdma::detail {

/// What stands behind a `DirectConnector`: a queue pair that is connected by hand.
class DirectSetup final : public IoObject {
 public:
  using IoObject::IoObject;

  // These two take the lock only where they need it, and throw a `Failure`.

  /// Makes the queue pair, and posts its receives. After a failure `close` must follow.
  QueuePairAddress prepare(const std::shared_ptr<Domain>& domain, const DirectOptions& direct,
                           const ConnectionOptions& options);
  void connect(const QueuePairAddress& remote, Connection& connection);

  void close();
  void cancel(Cancellation /*which*/) override {}
  void fail(const Failure& /*failure*/) override { close(); }

 private:
  void move_to(ibv_qp_attr& attributes, int mask);
  void move_to_init();
  void move_to_ready_to_receive(const QueuePairAddress& remote);
  void move_to_ready_to_send();

  /// Empty once it has been used up.
  std::optional<Established> parts_;
  DirectOptions direct_;
  QueuePairAddress local_;
  /// The local GID's, as the scope of link-local addresses. InfiniBand has none.
  unsigned interface_ = 0;
};

}  // namespace asio_rdma::detail
