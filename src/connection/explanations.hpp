#pragma once

#include <asio_rdma/connection_limits.hpp>
#include <asio_rdma/endpoint.hpp>
#include <optional>
#include <string>

#include "engine/clock.hpp"
#include "transfer/failed_request.hpp"
#include "verbs/event_channel.hpp"
#include "verbs/failure.hpp"

/// From the numbers that rdma_cm and verbs report to errors that say what to do.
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

/// Nothing if the event is no failure.
std::optional<verbs::Failure> explain_client_event(const verbs::CmEvent& event,
                                                   const Endpoint& server);
std::optional<verbs::Failure> explain_server_event(const verbs::CmEvent& event,
                                                   const Endpoint& client);

/// Nothing if `number`, an `errno` value, is not about the way to the server.
std::optional<verbs::Failure> explain_client_errno(int number, const Endpoint& server);

verbs::Failure client_left(const Endpoint& client, const std::string& how);
verbs::Failure device_removed(const std::string& name);

verbs::Failure explain_failed_request(const FailedRequest& request, const Circumstances& known);
verbs::Failure explain_stall(Clock::duration limit, const std::optional<OperationKind>& oldest,
                             const Circumstances& known);
verbs::Failure explain_departure(const Circumstances& known);
verbs::Failure explain_flush(const Circumstances& known);

}  // namespace asio_rdma::detail
