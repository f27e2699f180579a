#include "connection/explanations.hpp"

#include <cerrno>

#include "device/addresses.hpp"
#include "verbs/completion_queue.hpp"

namespace asio_rdma::detail {
namespace {

using verbs::Failure;

// InfiniBand's reasons for a rejection. They are no errno values.
constexpr int no_listener_reason = 8;
constexpr int consumer_reason = 28;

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

std::string describe(const FailedRequest& request) {
  if (!request.kind) return "a keepalive probe";
  const std::string size = std::to_string(request.size) + " bytes";
  if (request.kind == OperationKind::send) return "a send of " + size;
  const std::string place = " at address " + std::to_string(request.remote.address) + " with key " +
                            std::to_string(request.remote.key);
  if (request.kind == OperationKind::write) return "a write of " + size + place;
  return request.kind == OperationKind::read ? "a read of " + size + place : "an atomic" + place;
}

Failure explain_failed_receive(const FailedRequest& request, const Circumstances& known) {
  const std::string status = " (" + std::string(verbs::name_of(request.status)) + ")";
  if (request.status == IBV_WC_REM_ACCESS_ERR || request.status == IBV_WC_LOC_ACCESS_ERR) {
    return {asio::error::connection_reset,
            to_string(known.peer) + " wrote to memory that it may not reach" + status};
  }
  // Our receives are always well formed. Devices differ in which of these they report.
  if (request.status == IBV_WC_LOC_LEN_ERR || request.status == IBV_WC_LOC_QP_OP_ERR ||
      request.status == IBV_WC_REM_INV_REQ_ERR) {
    return {error::message_too_large,
            to_string(known.peer) + " sent more than this end's receive_buffer_size of " +
                std::to_string(known.limits.receive_buffer_size) + " bytes" + status};
  }
  return {error::adapter_failure, "a receive from " + to_string(known.peer) + " failed" + status};
}

error_code code_of(const FailedRequest& request) noexcept {
  switch (request.status) {
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RESP_TIMEOUT_ERR:
      return error::peer_unreachable;
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return error::peer_not_receiving;
    case IBV_WC_REM_ACCESS_ERR:
      return error::remote_access;
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_OP_ERR:
      // Hardware reports the first for an oversized send, and Soft-RoCE the second.
      return request.kind == OperationKind::send ? error::message_too_large : error::remote_failure;
    default:
      return error::adapter_failure;
  }
}

}  // namespace

std::optional<Failure> explain_client_errno(int number, const Endpoint& server) {
  const std::string name = to_string(server);
  switch (number) {
    case ENODEV:
      return not_rdma("the way to " + name + " has no RDMA device");
    case ENETUNREACH:
      return not_rdma("this machine has no route to " + name);
    case ECONNREFUSED:
      return Failure(asio::error::connection_refused,
                     "no RDMA server listens at " + name + "; start it, or check the port");
    case ETIMEDOUT:
    case EHOSTUNREACH:
    case ENODATA:
      return Failure(error::peer_unreachable, "no answer from " + name);
    default:
      return std::nullopt;
  }
}

std::optional<Failure> explain_client_event(const verbs::CmEvent& event, const Endpoint& server) {
  if (!is_failure(event)) return std::nullopt;
  if (event.type == RDMA_CM_EVENT_REJECTED) {
    if (event.status == no_listener_reason) return explain_client_errno(ECONNREFUSED, server);
    if (event.status == consumer_reason || event.status == -ECONNRESET) {
      return Failure(error::rejected, "connecting to " + to_string(server));
    }
  }
  if (auto known = explain_client_errno(-event.status, server)) return known;

  const std::string figures = "connecting to " + to_string(server) + " gave " + describe(event);
  const bool unanswered = event.type != RDMA_CM_EVENT_CONNECT_ERROR &&  //
                          event.type != RDMA_CM_EVENT_REJECTED;
  return Failure(unanswered ? error::peer_unreachable : error::handshake_failed, figures);
}

std::optional<Failure> explain_server_event(const verbs::CmEvent& event, const Endpoint& client) {
  if (!is_failure(event)) return std::nullopt;
  return client_left(client, describe(event));
}

Failure client_left(const Endpoint& client, const std::string& how) {
  return {asio::error::connection_aborted,
          "the client " + to_string(client) + " gave up its handshake: " + how};
}

Failure device_removed(const std::string& name) {
  return {error::device_removed, "rdma_cm reported the removal of " + name};
}

Failure explain_failed_request(const FailedRequest& request, const Circumstances& known) {
  if (request.is_receive) return explain_failed_receive(request, known);
  return {code_of(request), describe(request) + " to " + to_string(known.peer) + " failed (" +
                                std::string(verbs::name_of(request.status)) + ")"};
}

Failure explain_stall(Clock::duration limit, const std::optional<OperationKind>& oldest,
                      const Circumstances& known) {
  const std::string silence = to_string(known.peer) + " completed nothing for " + to_string(limit);
  if (!oldest) {
    return {asio::error::timed_out,
            silence + ", not even a probe; its host or the link is probably down"};
  }
  return {
      asio::error::timed_out,
      silence + " (send_timeout); the peer may not be receiving, or its host or the link is down"};
}

Failure explain_departure(const Circumstances& known) {
  std::string figures = to_string(known.peer) + " disconnected, or its process ended";
  // An iWARP adapter answers these mistakes by closing, and that is all that can be seen of them.
  if (known.iwarp && known.receives_exhausted) {
    figures +=
        ". Or it sent while all " + std::to_string(known.limits.receive_depth) +
        " receive buffers here were in use, which iWARP does not retry: raise receive_depth, "
        "or use Stream, which has flow control";
  }
  if (known.iwarp && known.has_sent_messages) {
    figures +=
        ". On iWARP a connection also ends if a send exceeds the peer's receive_buffer_size, or "
        "finds no receive posted; Stream has flow control against that";
  }
  if (known.iwarp && known.has_used_peer_memory) {
    figures += ". On iWARP a connection also ends if the peer refuses a key, a range or an access";
  }
  return {asio::error::connection_reset, figures};
}

Failure explain_flush(const Circumstances& known) {
  return {asio::error::connection_reset,
          "the adapter ended the connection with " + to_string(known.peer) +
              ", as it does when the peer uses a wrong key, range or kind of access"};
}

}  // namespace asio_rdma::detail
