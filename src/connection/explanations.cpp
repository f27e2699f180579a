#include "connection/explanations.hpp"

#include <cerrno>

#include "device/addresses.hpp"
#include "verbs/completion_queue.hpp"

namespace asio_rdma::detail {
namespace {

using verbs::Failure;

std::string describe(const FailedWorkRequest& request) {
  if (!request.kind) return "a keepalive probe";
  if (request.kind == OperationKind::other) return "a transfer";
  const std::string size = std::to_string(request.size) + " bytes";
  if (request.kind == OperationKind::send) return "a send of " + size;
  const std::string place = " at address " + std::to_string(request.remote.address) + " with key " +
                            std::to_string(request.remote.key);
  if (request.kind == OperationKind::write) return "a write of " + size + place;
  return request.kind == OperationKind::read ? "a read of " + size + place : "an atomic" + place;
}

Failure explain_failed_receive(const FailedWorkRequest& request, const FailureContext& known) {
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

error_code code_of(const FailedWorkRequest& request) noexcept {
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

Failure explain_failed_request(const FailedWorkRequest& request, const FailureContext& known) {
  if (request.is_receive) return explain_failed_receive(request, known);
  return {code_of(request), describe(request) + " to " + to_string(known.peer) + " failed (" +
                                std::string(verbs::name_of(request.status)) + ")"};
}

Failure explain_stall(Clock::duration limit, bool only_probe, const FailureContext& known) {
  const std::string silence = to_string(known.peer) + " completed nothing for " + to_string(limit);
  if (only_probe) {
    return {asio::error::timed_out,
            silence + ", not even a probe; its host or the link is probably down"};
  }
  return {
      asio::error::timed_out,
      silence + " (send_timeout); the peer may not be receiving, or its host or the link is down"};
}

Failure explain_departure(const FailureContext& known) {
  std::string figures = to_string(known.peer) + " disconnected, or its process ended";
  // An iWARP adapter answers these mistakes by closing, and that is all that can be seen of them.
  if (known.errors_only_close && known.receives_exhausted) {
    figures +=
        ". Or it sent while all " + std::to_string(known.limits.receive_depth) +
        " receive buffers here were in use, which iWARP does not retry: raise receive_depth, "
        "or use Stream, which has flow control";
  }
  if (known.errors_only_close && known.has_sent_messages) {
    figures +=
        ". On iWARP a connection also ends if a send exceeds the peer's receive_buffer_size, or "
        "finds no receive posted; Stream has flow control against that";
  }
  if (known.errors_only_close && known.has_used_peer_memory) {
    figures += ". On iWARP a connection also ends if the peer refuses a key, a range or an access";
  }
  return {asio::error::connection_reset, figures};
}

Failure explain_abrupt_end(int number, const FailureContext& known) {
  if (number == ECONNRESET) return explain_departure(known);
  return {number == ETIMEDOUT ? error_code(asio::error::timed_out) : error::adapter_failure,
          "the adapter gave up the connection with " + to_string(known.peer) + " (" +
              verbs::system_code(number).message() + ")"};
}

Failure with_link_state(const Failure& failure, const verbs::DeviceContext& device,
                        std::uint8_t port) {
  if (failure.code() != error::peer_unreachable && failure.code() != asio::error::timed_out) {
    return failure;
  }
  ibv_port_state state = IBV_PORT_ACTIVE;
  verbs::failure_of([&] { state = device.query_port(port).state; });
  if (state >= IBV_PORT_ACTIVE) return failure;
  return {failure.code(), "this machine's port " + std::to_string(port) + " of " + device.name() +
                              " is down, so " + failure.figures()};
}

Failure explain_flush(const FailureContext& known) {
  return {asio::error::connection_reset,
          "the adapter ended the connection with " + to_string(known.peer) +
              ", as it does when the peer uses a wrong key, range or kind of access"};
}

}  // namespace asio_rdma::detail
