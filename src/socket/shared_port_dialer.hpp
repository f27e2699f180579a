#pragma once

#include <memory>
#include <optional>

#include "setup/connector.hpp"

namespace asio_rdma::detail {

/// Tries by RDMA the addresses of a server whose port may be a TCP service's. It finds the route
/// first, since an iWARP request must never go to that port: the service would read it as data.
///
/// A part of an `IoObject`; destroying it cancels it.
class SharedPortDialer {
 public:
  SharedPortDialer(IoObject& owner, Destination server, SetupPlan plan, std::uint16_t iwarp_port);

  /// For each visit of the owner. Gives the connection, once there is one.
  std::optional<SetupResult> advance();

  /// Set once every address has failed.
  [[nodiscard]] const std::optional<Failure>& failure() const noexcept { return failure_; }
  /// The address that is being tried, or that was the last.
  [[nodiscard]] const Endpoint& server() const noexcept { return server_.endpoints[current_]; }
  /// Whether the request is on its way, so that a delay is the server's.
  [[nodiscard]] bool awaits_server() const noexcept;

 private:
  std::optional<SetupResult> try_current();
  void start_dialer(RdmaDialer::Goal goal, const Endpoint& address);
  void follow_route();

  IoObject& owner_;
  Destination server_;
  SetupPlan plan_;
  std::uint16_t iwarp_port_;
  std::size_t current_ = 0;
  /// For the route, or for the whole of a connect to `iwarp_port`.
  std::optional<RdmaDialer> dialer_;
  /// The one that found the route, and goes on from there.
  std::unique_ptr<Handshake> handshake_;
  bool handshake_is_over_ = false;
  std::optional<Failure> most_telling_;
  std::optional<Failure> failure_;
};

}  // namespace asio_rdma::detail
