#pragma once

#include "setup/handshake.hpp"

namespace asio_rdma::detail {

/// A client's rdma_cm handshake with one address of a server.
class ClientHandshake final : public Handshake {
 public:
  /// With an unspecified `source`, the routing table chooses.
  ClientHandshake(Engine& engine, const asio::ip::address& source, const Endpoint& server);

  /// Goes only as far as the route. `proceed` may follow.
  void resolve(SetupPlan plan, Clock::duration limit, Report report);
  void proceed(SetupPlan plan, Clock::duration limit, Report report) override;

  [[nodiscard]] std::size_t max_private_data() const noexcept override {
    return PrivateData::max_connect_size;
  }

 private:
  void on_event(verbs::CmEvent event) override;
  void perform(Action action) override;

  void resolve_address();
  void resolve_route();
  void create_queue_pair();
  void send_request();
  void take_reply(const verbs::CmEvent& reply);
  [[nodiscard]] bool may_read_at_once() const;

  void on_failed_call(const Failure& failure) override;
  [[nodiscard]] Failure explain_timeout(Clock::duration limit) const override;

  asio::ip::address source_;
};

}  // namespace asio_rdma::detail
