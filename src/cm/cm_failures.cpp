#include "cm/cm_failures.hpp"

#include <algorithm>
#include <cerrno>

#include "device/addresses.hpp"

namespace asio_rdma::detail {
namespace {

using verbs::Failure;

// One of InfiniBand's reasons for a rejection.
constexpr int stale_connection = 10;

constexpr std::string_view full_server_prefix = "full: ";

bool is_failure(const verbs::CmEvent& event) noexcept {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_ERROR:
    case RDMA_CM_EVENT_ROUTE_ERROR:
    case RDMA_CM_EVENT_CONNECT_ERROR:
    case RDMA_CM_EVENT_UNREACHABLE:
    case RDMA_CM_EVENT_REJECTED:
      return true;
    default:
      return false;
  }
}

std::string describe(const verbs::CmEvent& event) {
  const std::string status = event.status < 0 ? verbs::system_code(-event.status).message()
                                              : "reason " + std::to_string(event.status);
  return std::string(verbs::name_of(event.type)) + " (" + status + ")";
}

// Not every rejection is a program's, and the server's program never hears of the others.
std::string who_else_rejects(const Endpoint& server, const verbs::Behaviour& device) {
  if (!device.has_infiniband_handshake) return "a TCP service on that port looks the same";
  if (server.address().is_v4()) return "a server on another address of that host looks the same";
  return "a server on another address looks the same, as does one on 0.0.0.0, which takes no IPv6 "
         "clients";
}

std::optional<Failure> explain_rejection(const verbs::CmEvent& event, const Endpoint& server,
                                         const verbs::Behaviour& device) {
  const std::string name = to_string(server);
  // Only a program sends private data, unless InfiniBand's handshake has padded it.
  const bool has_reason = !device.has_infiniband_handshake && !event.private_data.empty();
  if (has_reason || event.status == device.status_of_rejection) {
    const bool is_blank = event.private_data.find_first_not_of('\0') == std::string::npos;
    return Failure(
        error::rejected,
        "connecting to " + name +
            (is_blank ? ", which gave no reason (" + who_else_rejects(server, device) + ")" : ""));
  }
  if (event.status == device.status_of_no_listener) {
    return explain_client_errno(ECONNREFUSED, server);
  }
  if (event.status == -ECONNRESET || event.status == -ECONNREFUSED) {
    return Failure(asio::error::connection_refused,
                   "no RDMA server listens at " + name +
                       ", or one rejected the connection; this device's driver does not say which");
  }
  if (!is_stale_rejection(event)) return std::nullopt;
  return Failure(error::handshake_failed,
                 name + " took the request for a stale connection's, and did so again on a retry");
}

}  // namespace

bool is_stale_rejection(const verbs::CmEvent& event) noexcept {
  return event.type == RDMA_CM_EVENT_REJECTED && event.status == stale_connection;
}

std::optional<Failure> explain_client_errno(int number, const Endpoint& server) {
  const std::string name = to_string(server);
  switch (number) {
    case ENODEV:
      return Failure(error::address_not_rdma, "the way to " + name + " has no RDMA device");
    case ENETUNREACH:
      return Failure(error::address_not_rdma, "this machine has no route to " + name);
    case ECONNREFUSED:
      return Failure(asio::error::connection_refused,
                     "no RDMA server listens at " + name + "; start it, or check the port");
    case ETIMEDOUT:
    case EHOSTUNREACH:
    case ENODATA:
      return Failure(error::peer_unreachable, "no answer from " + name);
    case EMFILE:
      return verbs::failure_of([&] { verbs::fail_call("connecting to " + name, EMFILE); });
    default:
      return std::nullopt;
  }
}

std::optional<Failure> explain_client_event(const verbs::CmEvent& event, const Endpoint& server,
                                            const verbs::Behaviour& device) {
  if (!is_failure(event)) return std::nullopt;
  if (event.type == RDMA_CM_EVENT_REJECTED) {
    if (auto known = explain_rejection(event, server, device)) return known;
  }
  if (auto known = explain_client_errno(-event.status, server)) return known;

  const std::string figures = "connecting to " + to_string(server) + " gave " + describe(event);
  // librdmacm could not move the queue pair on, since the hardware has been cut off. On iWARP it
  // moves none, and EIO is a driver's word for any failure that has no other.
  if (event.status == -EIO && device.has_infiniband_handshake) {
    return Failure(error::device_removed, figures);
  }
  const bool unanswered = event.type != RDMA_CM_EVENT_CONNECT_ERROR &&  //
                          event.type != RDMA_CM_EVENT_REJECTED;
  return Failure(unanswered ? error::peer_unreachable : error::handshake_failed, figures);
}

std::optional<Failure> explain_server_event(const verbs::CmEvent& event, const Endpoint& client) {
  if (!is_failure(event)) return std::nullopt;
  return client_left(client, describe(event));
}

PrivateData rejection_for_lack_of(std::string_view what) {
  return std::string(full_server_prefix) + "no " + std::string(what) + " left";
}

Failure with_reason(const Failure& failure, const PrivateData& rejection) {
  std::string reason(rejection.view().substr(0, rejection.view().find('\0')));
  if (failure.code() != error::rejected || reason.empty()) return failure;
  std::ranges::replace_if(
      reason, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  const error_code code =
      reason.starts_with(full_server_prefix) ? error::server_full : failure.code();
  return {code, failure.figures() + ", which said \"" + reason + '"'};
}

Failure client_left(const Endpoint& client, const std::string& how) {
  return {asio::error::connection_aborted,
          "the client " + to_string(client) + " gave up its handshake: " + how};
}

Failure device_removed(const std::string& name) {
  return {error::device_removed, "rdma_cm reported the removal of " + name};
}

}  // namespace asio_rdma::detail
