#pragma once

#include <asio_rdma/connector.hpp>
#include <memory>
#include <unordered_map>
#include <vector>

#include "connection/handshake.hpp"

namespace asio_rdma::detail {

/// What stands behind a `Connector`: its operations, each of which tries a server's addresses in
/// turn under one deadline.
class Dialer final : public IoObject {
 public:
  /// An endpoint, or else a host and a service.
  struct Server {
    std::optional<Endpoint> endpoint{};
    std::string host{};
    std::string service{};
  };

  enum class Goal : bool { route, connection };

  Dialer(std::shared_ptr<Engine> engine, const IoExecutor& io, const ConnectionOptions& options,
         Layer layer = {});

  /// An `OperationWith<Route>` or a `ConnectOperation`, as `goal` says. Takes the lock.
  void start(Operation& operation, Goal goal, const Server& server,
             const asio::ip::address& source);

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override;

 private:
  struct Call;

  void look_up_in_background(const std::shared_ptr<Call>& call, const Server& server);
  void try_addresses(Call& call, const std::vector<Endpoint>& named);
  void try_next(Call& call);
  void on_outcome(Call& call);
  void give_up(Call& call, const Failure& failure);
  void finish(Call& call, error_code error);

  IoExecutor io_;
  ConnectionOptions options_;
  Layer layer_;
  std::unordered_map<const Call*, std::shared_ptr<Call>> calls_;
};

}  // namespace asio_rdma::detail
