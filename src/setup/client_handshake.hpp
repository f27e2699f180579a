#pragma once

#include "setup/handshake.hpp"

namespace asio_rdma::detail {

/// A client's rdma_cm handshake with one address of a server.
class ClientHandshake final : public Handshake {
 public:
  /// After a route, `proceed` may follow.
  enum class Goal : bool { route, connection };

  /// With an unspecified `source`, the routing table chooses.
  ClientHandshake(Engine& engine, Goal goal, const Endpoint& source, const Endpoint& server);

  using Handshake::expect;
  /// The first step, after `expect`. Failures go to the report.
  void resolve_address();

 private:
  void on_event(const verbs::CmEvent& event) override;
  void resolve_route();
  void connect() override;
  void take_reply(const verbs::CmEvent& reply);
  [[nodiscard]] bool may_read_at_once() const;
  void on_established() override;

  void on_error_event(const verbs::CmEvent& event);
  void on_failed_call(const Failure& failure) override;
  [[nodiscard]] Failure explain_timeout(Clock::duration limit) const override;

  Goal goal_;
  Endpoint source_;
  int source_ports_tried_ = 0;
  bool has_retried_stale_ = false;
};

}  // namespace asio_rdma::detail
