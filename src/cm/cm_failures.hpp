#pragma once

#include <asio_rdma/endpoint.hpp>
#include <asio_rdma/private_data.hpp>
#include <optional>
#include <string>

#include "verbs/behaviour.hpp"
#include "verbs/event_channel.hpp"
#include "verbs/failure.hpp"

/// From the numbers that rdma_cm reports to errors that say what to do.
namespace asio_rdma::detail {

/// Nothing if the event is no failure.
std::optional<verbs::Failure> explain_client_event(const verbs::CmEvent& event,
                                                   const Endpoint& server,
                                                   const verbs::Behaviour& device = {});
/// The server still held an earlier connection with this queue pair's number. It has dropped that
/// one now, so a second try passes.
bool is_stale_rejection(const verbs::CmEvent& event) noexcept;
std::optional<verbs::Failure> explain_server_event(const verbs::CmEvent& event,
                                                   const Endpoint& client);

/// Nothing if `number`, an `errno` value, is not about the way to the server.
std::optional<verbs::Failure> explain_client_errno(int number, const Endpoint& server);

/// What a server of one of our protocols rejects a client with, when it has no room for `what`.
PrivateData rejection_for_lack_of(std::string_view what);
/// Adds the text with which a server of one of our protocols rejected the client.
verbs::Failure with_reason(const verbs::Failure& failure, const PrivateData& rejection);

verbs::Failure client_left(const Endpoint& client, const std::string& how);
verbs::Failure device_removed(const std::string& name);

}  // namespace asio_rdma::detail
