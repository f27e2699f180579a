#pragma once

#include <asio_rdma/connection_limits.hpp>
#include <asio_rdma/endpoint.hpp>
#include <optional>
#include <string>

#include "engine/clock.hpp"
#include "transfer/failed_request.hpp"
#include "verbs/failure.hpp"

/// Why an established connection ended, as errors that say what to do.
namespace asio_rdma::detail {

/// What is known of a connection as it ends.
struct Circumstances {
  Endpoint peer;
  ConnectionLimits limits;
  bool iwarp = false;
  bool has_sent_messages = false;
  bool has_used_peer_memory = false;
  bool receives_exhausted = false;
};

verbs::Failure explain_failed_request(const FailedRequest& request, const Circumstances& known);
verbs::Failure explain_stall(Clock::duration limit, const std::optional<OperationKind>& oldest,
                             const Circumstances& known);
verbs::Failure explain_departure(const Circumstances& known);
verbs::Failure explain_flush(const Circumstances& known);

}  // namespace asio_rdma::detail
