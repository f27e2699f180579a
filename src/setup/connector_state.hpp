#pragma once

#include <asio_rdma/connector.hpp>
#include <memory>
#include <unordered_map>
#include <vector>

#include "setup/connect_call.hpp"

namespace asio_rdma::detail {

/// What stands behind a `Connector`: a `ConnectCall` for each of its pending operations.
class ConnectorState final : public IoObject {
 public:
  using IoObject::IoObject;

  /// An `OperationWith<Route>` or a `ConnectOperation`, as `goal` says. Takes the lock.
  void start(Operation& operation, ConnectCall::Goal goal, const Destination& server,
             const asio::ip::address& source, const ConnectionOptions& options);

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override;

 private:
  void catch_up() override;
  void finish(Operation& operation);
  error_code give_result(Operation& operation, ConnectCall& call);

  std::unordered_map<Operation*, std::unique_ptr<ConnectCall>> calls_;
  /// Operations whose call has reported. They may have been cancelled since.
  std::vector<Operation*> reported_;
};

}  // namespace asio_rdma::detail
