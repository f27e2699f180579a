#pragma once

#include <asio_rdma/detail/destination.hpp>
#include <memory>
#include <string>
#include <vector>

#include "setup/client_handshake.hpp"

namespace asio_rdma::detail {

/// One connect by RDMA, for a `Connector` or a socket: finds a server's addresses, and tries them
/// in turn under one deadline. It is a part of an `IoObject`, and destroying it cancels it.
class RdmaDialer {
 public:
  using Goal = ClientHandshake::Goal;

  RdmaDialer(Engine& engine, Goal goal, Destination destination, SetupPlan plan);

  /// `report` is as for a `Handshake`.
  void start(Handshake::Report report);
  void fail(const Failure& failure);

  [[nodiscard]] Goal goal() const noexcept { return goal_; }
  [[nodiscard]] bool is_finished() const noexcept { return finished_; }
  [[nodiscard]] bool has_called_server() const noexcept {
    return !handshakes_.empty() && handshakes_.back()->has_called_peer();
  }

  // After the report: `take_result` for a connection, and the other two for a route.

  SetupResult take_result();
  [[nodiscard]] const std::optional<Failure>& failure() const noexcept { return failure_; }
  /// The handshake that got furthest, if any began.
  std::unique_ptr<Handshake> take_handshake();

 private:
  void look_up_addresses();
  void try_next();
  void on_outcome();
  void add_own_addresses_to_failure();
  void finish();

  Engine& engine_;
  Goal goal_;
  Destination destination_;
  SetupPlan plan_;
  Handshake::Report report_;
  Clock::time_point end_;

  BlockingCall look_up_;
  Deadline look_up_deadline_;
  std::vector<Endpoint> addresses_;
  /// One for each address tried. A handshake that has failed holds no resources.
  std::vector<std::unique_ptr<ClientHandshake>> handshakes_;
  std::optional<std::size_t> best_;
  std::optional<Failure> failure_;
  bool finished_ = false;
};

}  // namespace asio_rdma::detail
