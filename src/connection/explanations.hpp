#pragma once

#include <asio_rdma/connection_limits.hpp>
#include <asio_rdma/endpoint.hpp>
#include <optional>
#include <string>

#include "engine/clock.hpp"
#include "transfer/failed_work_request.hpp"
#include "verbs/device_context.hpp"
#include "verbs/failure.hpp"

/// Why an established connection ended, as errors that say what to do.
namespace asio_rdma::detail {

/// What is known of a connection as it ends.
struct FailureContext {
  Endpoint peer;
  ConnectionLimits limits;
  bool errors_only_close = false;
  bool has_sent_messages = false;
  bool has_used_peer_memory = false;
  bool receives_exhausted = false;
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
verbs::Failure explain_flush(const FailureContext& known);

}  // namespace asio_rdma::detail
