#pragma once

#include <asio_rdma/private_data.hpp>
#include <asio_rdma/protection_domain.hpp>
#include <functional>
#include <memory>

#include "verbs/failure.hpp"

namespace asio_rdma::detail {

/// What a protocol on top of `Connection` adds to one handshake.
struct Preparation {
  ProtectionDomain domain;
  PrivateData private_data;
  /// Travels with the connection, until the protocol takes it.
  std::shared_ptr<void> attachment;
};

/// Does what a program does with a `Route` or a `ConnectRequest`, but from within a `Connector` or
/// an `Acceptor`, which keep their ways with names and with stalled clients. `request` is the
/// client's private data, and null at the client. It runs under the engine's lock.
using Layer = std::function<Preparation(const Device& device, const PrivateData* request)>;

/// Thrown by a layer at a server: the client is at fault, and is told `reason`.
struct Refusal : verbs::Failure {
  Refusal(error_code code, const std::string& text) : Failure(code, text), reason(text) {}

  PrivateData reason;
};

}  // namespace asio_rdma::detail
