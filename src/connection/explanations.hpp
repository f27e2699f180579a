#pragma once

#include <asio_rdma/connection_limits.hpp>
#include <asio_rdma/endpoint.hpp>
#include <optional>
#include <string>

#include "engine/clock.hpp"
#include "transfer/failed_work_request.hpp"
#include "verbs/behaviour.hpp"
#include "verbs/device_context.hpp"
#include "verbs/failure.hpp"

/// Why an established connection ended, as errors that say what to do.
namespace asio_rdma::detail {

/// What is known of a connection as it ends.
struct FailureContext {
  /// All 0 where they are not known, or are TCP's affair.
  struct Mtu {
    std::size_t of_path = 0;
    std::size_t of_port = 0;
    bool is_set_by_hand = false;
  };

  Endpoint peer;
  ConnectionLimits limits;
  verbs::Behaviour device{};
  bool has_sent_messages = false;
  bool has_used_peer_memory = false;
  /// Nothing kept the peer from sending more messages than there are receive buffers, and it did.
  bool may_have_been_overrun = false;

  /// Of the work requests that are still posted. A protocol's count as being of any size and kind.
  std::size_t largest_transfer = 0;
  bool awaits_a_receive = false;

  // See `PathEvidence` and `TcpMonitor`.
  Mtu mtu{};
  std::optional<asio::ip::address> lost_address{};
  /// The address went with its port, and nobody removed it.
  bool port_is_down = false;
  /// How many the port has counted of late, for all its connections.
  std::optional<std::uint64_t> rnr_naks{};
  std::size_t stranded_bytes = 0;
  bool was_terminated = false;
};

verbs::Failure explain_failed_request(const FailedWorkRequest& request,
                                      const FailureContext& known);
verbs::Failure explain_stall(Clock::duration limit, bool only_probe, const FailureContext& known);
verbs::Failure explain_departure(const FailureContext& known);
/// For a DISCONNECTED that carries the `errno` value `number`.
verbs::Failure explain_abrupt_end(int number, const FailureContext& known);
/// If the peer has fallen silent and this end's own port is down, says so first.
verbs::Failure with_link_state(const verbs::Failure& failure, const verbs::DeviceContext& device,
                               std::uint8_t port);
/// The connection ended while TCP was retrying in vain.
verbs::Failure explain_stranded_bytes(const FailureContext& known);
verbs::Failure explain_flush(const FailureContext& known);

}  // namespace asio_rdma::detail
