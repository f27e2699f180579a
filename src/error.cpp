#include <asio_rdma/error.hpp>
#include <optional>
#include <string>
#include <system_error>

namespace asio_rdma::error {
namespace {

const char* describe(Code code) noexcept {
  switch (code) {
    case no_device:
      return "No RDMA device is usable here; load the adapter's driver and rdma_ucm, give a "
             "container /dev/infiniband, or add "
             "Soft-RoCE with 'rdma link add rxe0 type rxe netdev INTERFACE'";
    case address_not_rdma:
      return "No RDMA device serves this address; use one that an RDMA interface has or reaches";
    case rejected:
      return "The server rejected the connection; unless its private data says why, check that it "
             "listens on this very address, and has room for another client";
    case peer_not_receiving:
      return "The peer has no receive posted; it must receive sooner, or raise its receive_depth "
             "or peer_rnr_retry_count";
    case peer_unreachable:
      return "The peer's adapter does not answer; check that its host is up, and the link and the "
             "MTU between the two";
    case remote_access:
      return "The peer refused access to its memory; check the key, the range, the region's Access "
             "flags, and that it is in the connection's protection domain";
    case locked_memory_limit:
      return "The locked-memory limit is too low; raise it with 'ulimit -l', LimitMEMLOCK in a "
             "systemd unit, or memlock in /etc/security/limits.conf";
    case private_data_too_long:
      return "The private data is too long; a connect carries 56 bytes, an accept 196 and a reject "
             "148, so send the rest as a message";
    case device_removed:
      return "The RDMA device was removed; release its regions and domains, and connect again";
    case message_too_large:
      return "A message was larger than the receiver's buffers; raise receive_buffer_size at the "
             "receiver, or send less at once";
    case not_registered:
      return "The bytes would have to be copied, and require_registered is set; put them in a "
             "MemoryRegion of the connection's domain";
    case out_of_bounds:
      return "The range does not fit the RemoteBuffer; use fewer bytes or a larger remote region";
    case misaligned_atomic:
      return "An atomic's address must be a multiple of 8; align the remote word";
    case wrong_device:
      return "The protection domain belongs to another device; make one from the device() of the "
             "route or request";
    case device_limit:
      return "The device or the kernel has no room for another queue or region; close some, or ask "
             "for smaller ones";
    case handshake_failed:
      return "The rdma_cm handshake failed; try again, and check that both ends use the same "
             "transport";
    case remote_failure:
      return "The peer's adapter could not carry out the request; its kernel log may say why";
    case adapter_failure:
      return "The local adapter could not carry out a request; keep regions alive until their "
             "operations complete, and see the kernel log";
    case forked:
      return "RDMA does not survive fork(); fork before the first use of RDMA, or exec in the "
             "child";
    case not_a_stream:
      return "The peer does not speak the rsocket protocol, version 1; a Stream needs a Stream or "
             "an rsocket program at the other end, not a Connection";
    case protocol_violation:
      return "The peer broke the protocol; check what program it is, and its version";
    case adopted_memory:
      return "The bytes would have to be copied, and the processor must not touch adopted memory; "
             "use ordinary memory here, or an RDMA write or read on a Connection of its domain";
    case not_a_message_socket:
      return "The peer does not speak MessageSocket's protocol, version 2; a MessageSocket needs "
             "a MessageSocket at the other end, not a Stream or a Connection";
    case user_changed:
      return "Permission denied, since the process changed its user, groups or capabilities after "
             "it opened RDMA; call setuid() and the like before the first use of RDMA";
    case tcp_by_policy:
      return "The transport policy is tcp_only; change FallbackOptions::policy or "
             "ASIO_RDMA_TRANSPORT to use RDMA";
    case peer_chose_tcp:
      return "The client came by TCP; if it could use RDMA, its fallback_reason() says why not";
    case rdma_silent:
      return "RDMA gave no answer in time; the server's host may have no RDMA device, or an end "
             "may be busy, in which case raise head_start";
    case iwarp_needs_port:
      return "iWARP cannot share a port with TCP; set FallbackOptions::iwarp_port to another port, "
             "the same at both ends";
    case unknown_policy:
      return "ASIO_RDMA_TRANSPORT must be rdma_only, prefer_rdma or tcp_only";
    case delivery_unknown:
      return "The connection ended without proof that the last transfers arrived; on iWARP, let "
             "the peer stay until this end has disconnected, or have it answer them";
    case server_full:
      return "The server has no room for another RDMA client; try again later, or raise its "
             "limits, such as 'ulimit -l'";
    case option_needs_tcp:
      return "RDMA cannot honour this option, since no kernel socket carries its bytes and rdma_cm "
             "gives a port to one listener; leave the option out, or set the policy tcp_only";
    case no_rdma_core:
      return "rdma-core 35 or later is not installed; install librdmacm1, libibverbs1 and "
             "ibverbs-providers (Debian, Ubuntu), or librdmacm and libibverbs (Fedora, RHEL)";
    case not_a_call_socket:
      return "The peer does not speak CallSocket's protocol, version 1; a CallSocket needs a "
             "CallSocket at the other end, not a plain MessageSocket";
    case call_dropped:
      return "The peer gave the call up; a callee must answer each Call before it destroys it, and "
             "a caller may have cancelled";
    case draining:
      return "The callee is draining, and its program never saw this call; it is safe to repeat "
             "the call on another connection";
  }
  return "Unknown asio_rdma error";
}

std::optional<std::errc> nearest_condition(Code code) noexcept {
  using std::errc;
  switch (code) {
    case no_device:
    case no_rdma_core:
    case device_removed:
      return errc::no_such_device;
    case address_not_rdma:
      return errc::address_not_available;
    case rejected:
    case server_full:
    case draining:
      return errc::connection_refused;
    case option_needs_tcp:
      return errc::no_protocol_option;
    case peer_unreachable:
      return errc::host_unreachable;
    case handshake_failed:
      return errc::connection_aborted;
    case delivery_unknown:
      return errc::connection_reset;
    case rdma_silent:
      return errc::timed_out;
    case peer_not_receiving:
    case device_limit:
      return errc::no_buffer_space;
    case locked_memory_limit:
      return errc::not_enough_memory;
    case remote_access:
    case user_changed:
      return errc::permission_denied;
    case forked:
      return errc::operation_not_permitted;
    case private_data_too_long:
    case message_too_large:
      return errc::message_size;
    case not_registered:
    case adopted_memory:
      return errc::bad_address;
    case out_of_bounds:
    case misaligned_atomic:
    case wrong_device:
    case iwarp_needs_port:
    case unknown_policy:
      return errc::invalid_argument;
    case remote_failure:
    case adapter_failure:
      return errc::io_error;
    case not_a_stream:
    case not_a_message_socket:
    case not_a_call_socket:
    case protocol_violation:
      return errc::protocol_error;
    default:
      return std::nullopt;
  }
}

class Category final : public detail::ErrorCategory {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "asio_rdma"; }
  [[nodiscard]] std::string message(int value) const override {
    return describe(static_cast<Code>(value));
  }
  [[nodiscard]] detail::errors::error_condition default_error_condition(
      int value) const noexcept override {
    const auto nearest = nearest_condition(static_cast<Code>(value));
    if (!nearest) return {value, *this};
    return {static_cast<int>(*nearest), detail::errors::generic_category()};
  }
};

}  // namespace

const detail::errors::error_category& category() noexcept {
  static const Category instance;
  return instance;
}

}  // namespace asio_rdma::error
