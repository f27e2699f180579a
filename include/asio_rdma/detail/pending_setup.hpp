#pragma once

#include <asio_rdma/connection.hpp>
#include <asio_rdma/connection_options.hpp>
#include <memory>
#include <string>

namespace asio_rdma::detail {

class Handshake;

using ConnectOperation = OperationWith<Connection>;

/// What `Route` and `ConnectRequest` both are: a handshake that waits for the program's next step.
class PendingSetup {
 public:
  PendingSetup() noexcept = default;
  PendingSetup(PendingSetup&& other) noexcept = default;
  PendingSetup& operator=(PendingSetup&& other) noexcept;
  ~PendingSetup() { abandon(); }

  void use_domain(const ProtectionDomain& domain);
  void reject(const PrivateData& data);

  /// Goes on with the handshake, which from now on belongs to `operation`.
  void proceed(ConnectOperation& operation, const IoExecutor& serving,
               const ConnectionOptions& chosen);

  void abandon() noexcept;

  IoExecutor io;
  ConnectionOptions options;
  Device device;
  Endpoint local;
  Endpoint remote;
  PrivateData peer_private_data;
  std::string diagnostic;
  std::shared_ptr<Handshake> handshake;
};

}  // namespace asio_rdma::detail
