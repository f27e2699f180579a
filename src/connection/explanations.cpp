#include "connection/explanations.hpp"

#include <algorithm>
#include <cerrno>

#include "device/addresses.hpp"
#include "verbs/completion_queue.hpp"

namespace asio_rdma::detail {
namespace {

using verbs::Failure;

constexpr std::size_t least_path_mtu = 256;
// RoCE's largest in a frame of 1500 bytes.
constexpr std::size_t mtu_of_plain_ethernet = 1024;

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

/// Empty unless this end's port drops the packets that the path allows.
std::string about_mtu_mismatch(const FailureContext::Mtu& mtu) {
  if (mtu.of_path <= mtu.of_port) return {};
  return ". The connection's path MTU is " + std::to_string(mtu.of_path) +
         ", but this end's port has an MTU of " + std::to_string(mtu.of_port) +
         ", so larger packets are lost: give both hosts' interfaces the same MTU";
}

std::string about_mtu_by_hand(const FailureContext::Mtu& mtu) {
  if (!mtu.is_set_by_hand) return {};
  return ". Both ends need the same mtu in their DirectOptions, and this end has " +
         std::to_string(mtu.of_path);
}

/// For work requests that went unanswered. A client cannot learn the MTU of the server's port.
std::string about_mtu(const FailureContext& known) {
  const FailureContext::Mtu& mtu = known.mtu;
  if (mtu.of_path > mtu.of_port) return about_mtu_mismatch(mtu);
  std::string text;
  if (std::min(mtu.of_path, known.largest_transfer) > mtu_of_plain_ethernet) {
    text = ". If small transfers work, the peer or a switch has an MTU below the path MTU of " +
           std::to_string(mtu.of_path) + ", which takes jumbo frames on Ethernet";
  }
  return known.largest_transfer > least_path_mtu ? text + about_mtu_by_hand(mtu) : text;
}

bool has_counted_rnr(const FailureContext& known) noexcept {
  return known.awaits_a_receive && known.rnr_naks.value_or(0) != 0;
}

/// What this end knows of why the peer is silent.
std::string about_silence(const FailureContext& known) {
  if (known.lost_address && known.port_is_down) {
    return ". This end's port is down; bring the interface of " + known.lost_address->to_string() +
           " up";
  }
  if (known.lost_address) {
    return ". This end's address " + known.lost_address->to_string() + " has been removed";
  }
  if (!has_counted_rnr(known)) return about_mtu(known);
  return ". This end's port keeps counting RNR NAKs, so the peer is up but not receiving, unless "
         "those are for another connection";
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
    return {error::message_too_large, to_string(known.peer) +
                                          " sent more than this end's receive_buffer_size of " +
                                          std::to_string(known.limits.receive_buffer_size) +
                                          " bytes" + status + about_mtu_by_hand(known.mtu)};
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
  error_code code = code_of(request);
  std::string figures = describe(request) + " to " + to_string(known.peer) + " failed (" +
                        std::string(verbs::name_of(request.status)) + ")";
  if (code == error::peer_unreachable) {
    figures += about_silence(known);
    if (known.device.hides_rnr && known.awaits_a_receive && !known.lost_address) {
      if (has_counted_rnr(known)) code = error::peer_not_receiving;
      if (!known.rnr_naks) figures += ". This driver says the same of a peer that is not receiving";
    }
  } else if (code == error::remote_access) {
    // A process's regions can go before its queue pairs do.
    figures += "; the peer has no such region, or its process ended";
  } else if (request.status == IBV_WC_LOC_QP_OP_ERR && known.device.blames_request_for_route) {
    code = asio::error::network_unreachable;
    figures += known.lost_address ? about_silence(known) : ". This host has no route to the peer";
  } else if (code != error::peer_not_receiving && known.largest_transfer > least_path_mtu) {
    figures += about_mtu_by_hand(known.mtu);
  }
  return {code, figures};
}

Failure explain_stall(Clock::duration limit, bool only_probe, const FailureContext& known) {
  const std::string silence = to_string(known.peer) + " completed nothing for " + to_string(limit);
  const char* const causes =
      only_probe
          ? ", not even a probe; its host or the link is probably down"
          : " (send_timeout); the peer may not be receiving, or its host or the link is down";
  return {asio::error::timed_out, silence + causes + about_silence(known)};
}

Failure explain_departure(const FailureContext& known) {
  if (known.port_is_down) {
    return {asio::error::connection_reset,
            "the connection with " + to_string(known.peer) + " ended" + about_silence(known)};
  }
  std::string figures = to_string(known.peer) + " disconnected, or its process ended";
  if (known.was_terminated) {
    figures = "an adapter terminated the connection with " + to_string(known.peer) +
              ", as it does over a mistake of either end";
  }
  if (known.stranded_bytes != 0) {
    figures += ". Or TCP gave up: " + std::to_string(known.stranded_bytes) +
               " bytes had gone unacknowledged";
  }
  figures += about_mtu_mismatch(known.mtu);
  if (!known.device.errors_only_close) return {asio::error::connection_reset, figures};

  // An iWARP adapter answers these mistakes by closing, and that is all that can be seen of them.
  if (known.may_have_been_overrun) {
    figures += ". The peer may have sent while all " + std::to_string(known.limits.receive_depth) +
               " receive buffers here were in use, which iWARP does not retry: raise "
               "receive_depth, or use MessageSocket or Stream, which have flow control";
  }
  figures +=
      ". On iWARP a connection also ends if the peer uses a key, a range or an access that this "
      "end does not allow";
  if (known.has_used_peer_memory) figures += ", or refuses one of this end's";
  if (known.has_sent_messages) {
    figures +=
        ", or if a send exceeds the peer's receive_buffer_size or finds no receive posted; "
        "MessageSocket and Stream have flow control against that";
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

Failure explain_stranded_bytes(const FailureContext& known) {
  if (known.port_is_down) return explain_departure(known);
  return {asio::error::connection_reset,
          "the connection ended while " + to_string(known.peer) + " had not acknowledged " +
              std::to_string(known.stranded_bytes) +
              " bytes, which TCP had retried in vain; its host or the link is probably down"};
}

Failure explain_flush(const FailureContext& known) {
  const std::string ended = "the adapter ended the connection with " + to_string(known.peer);
  // In Linux 6.12, Soft-RoCE flushes a request that has no route, and so hides its status.
  if (known.lost_address) return {asio::error::network_unreachable, ended + about_silence(known)};
  return {asio::error::connection_reset,
          ended + ", as it does when the peer uses a wrong key, range or kind of access" +
              (known.device.blames_request_for_route ? ", or this host has no route to it" : "")};
}

}  // namespace asio_rdma::detail
