#pragma once

#include <asio_rdma/connection.hpp>
#include <asio_rdma/connection_options.hpp>
#include <memory>
#include <string>

namespace asio_rdma::detail {

class HeldHandshake;

using ConnectOperation = OperationWith<Connection>;

/// What `Route` and `ConnectRequest` both are: a handshake that waits for the program's next step.
class PendingSetup {
 public:
  PendingSetup() noexcept = default;
  PendingSetup(PendingSetup&& other) noexcept = default;
  PendingSetup& operator=(PendingSetup&& other) noexcept = default;
  ~PendingSetup() = default;

  void use_domain(const ProtectionDomain& domain);
  void reject(const PrivateData& data);

  /// Goes on with the handshake. The token may launch the operation after this object is gone.
  template <class Token>
  auto async_proceed(const IoExecutor& serving, const ConnectionOptions& chosen, Token&& token) {
    return initiate_detached<ConnectOperation, Connection>(io, std::forward<Token>(token),
                                                           Proceed{handshake, io, serving, chosen});
  }

  IoExecutor io;
  ConnectionOptions options;
  Device device;
  Endpoint local;
  Endpoint remote;
  PrivateData peer_private_data;
  std::string diagnostic;
  /// Its last copy gives the handshake up, unless that has been used.
  std::shared_ptr<HeldHandshake> handshake;

 private:
  struct Proceed {
    void operator()(ConnectOperation& operation) const;

    std::shared_ptr<HeldHandshake> handshake;
    IoExecutor io;
    IoExecutor serving;
    ConnectionOptions options;
  };
};

}  // namespace asio_rdma::detail
