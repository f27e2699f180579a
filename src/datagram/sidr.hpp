#pragma once

#include <asio_rdma/datagram.hpp>
#include <asio_rdma/endpoint.hpp>
#include <memory>
#include <vector>

#include "engine/engine.hpp"
#include "engine/tracer.hpp"

namespace asio_rdma::detail {

class DatagramState;

/// One `async_resolve`, by service ID resolution (SIDR). It goes like a connect, but makes no
/// connection: the answer only names the peer's queue pair and the path to it.
class Sidr final : private CmEventSink {
 public:
  using Operation = OperationWith<DatagramPeer>;

  Sidr(DatagramState& socket, Operation& operation);

  /// With an unspecified `source`, the routing table chooses.
  void start(const asio::ip::address& source, const Endpoint& remote, Clock::duration limit);
  void give_up(const Failure& failure);

 private:
  void on_cm_event(verbs::CmEvent event) override;
  void on_cm_failure(const Failure& failure) override { give_up(failure); }
  void resolve_route();
  [[nodiscard]] const Endpoint& remote() const noexcept {
    return addresses_[std::max<std::size_t>(tried_, 1) - 1];
  }
  void try_next_address();
  void step(const verbs::CmEvent& event);
  void on_failure(const Failure& failure);
  void finish(error_code error);
  void release_id() noexcept;

  DatagramState& socket_;
  Operation& operation_;
  Tracer tracer_;
  asio::ip::address source_;
  std::vector<Endpoint> addresses_;
  std::size_t tried_ = 0;
  std::shared_ptr<verbs::CmId> id_;
  BlockingCall call_;
  Deadline deadline_;
  Clock::duration limit_{};
};

}  // namespace asio_rdma::detail
