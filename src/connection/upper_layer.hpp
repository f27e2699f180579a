#pragma once

#include <asio_rdma/private_data.hpp>
#include <memory>

#include "memory/domain.hpp"
#include "transfer/receive_buffers.hpp"

namespace asio_rdma::detail {

/// What a protocol sets up for one connection before the handshake, and finds again after it.
class ProtocolMemory {
 public:
  virtual ~ProtocolMemory() = default;

  /// This end's private data.
  [[nodiscard]] virtual PrivateData hello() const = 0;
  /// What to post before the handshake.
  [[nodiscard]] virtual ReceiveBuffers first_receives() const noexcept = 0;

  [[nodiscard]] virtual std::size_t pinned_bytes() const noexcept = 0;
  /// Lets go of the device. What has arrived stays readable.
  virtual void deregister() noexcept = 0;
};

/// How an upper-layer protocol joins the handshakes of a connector or an acceptor, so that it
/// reuses their name look-up, deadlines and backlog. It never changes, and any thread may call it.
class UpperLayer {
 public:
  virtual ~UpperLayer() = default;

  /// Throws a `Failure` unless the peer speaks this protocol. A server sends the failure's figures
  /// with its rejection.
  virtual void check_hello(const PrivateData& hello, const verbs::Behaviour& device) const = 0;

  /// Whether the server that sent `hello` may transmit before its client has, even on iWARP.
  [[nodiscard]] virtual bool server_may_send_first(const PrivateData& /*hello*/,
                                                   const verbs::Behaviour& /*device*/) const {
    return false;
  }

  /// These two run on the pool.
  [[nodiscard]] virtual std::shared_ptr<Domain> domain_on(
      const verbs::DeviceContext::Pointer& device) const = 0;
  [[nodiscard]] virtual std::unique_ptr<ProtocolMemory> prepare(
      const std::shared_ptr<Domain>& domain) const = 0;

  /// What `prepare` pins.
  [[nodiscard]] virtual std::size_t pinned_bytes() const noexcept = 0;
};

}  // namespace asio_rdma::detail
