#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <type_traits>

namespace asio_rdma {

/// Boost.System's, or with standalone Asio the standard library's.
using error_code = detail::errors::error_code;
/// What the throwing forms throw.
using system_error = detail::errors::system_error;

namespace error {

/// Failures for which Asio has no value of its own. `message()` gives the cause and the remedy.
///
/// Most compare equal to the nearest `errc` condition, such as `rejected` to `connection_refused`.
enum Code : int {
  no_device = 1,          ///< This machine has no usable RDMA device.
  address_not_rdma,       ///< No RDMA device serves the address.
  rejected,               ///< The server's program, or its kernel, refused the connection.
  peer_not_receiving,     ///< The peer had no receive posted, and the retries ran out.
  peer_unreachable,       ///< The peer's adapter does not answer.
  remote_access,          ///< The peer's adapter refused a key, a range or a kind of access.
  locked_memory_limit,    ///< Pinning more memory would pass `ulimit -l`.
  private_data_too_long,  ///< More private data than the handshake carries.
  device_removed,         ///< The device went away.
  message_too_large,      ///< A message did not fit the receiver's `receive_buffer_size`.
  not_registered,         ///< `require_registered` is set, and the bytes would need a copy.
  out_of_bounds,          ///< A range does not lie within its `RemoteBuffer`.
  misaligned_atomic,      ///< The address of an atomic is no multiple of 8.
  wrong_device,           ///< A protection domain belongs to another device.
  device_limit,           ///< The device has run out of queue pairs, queues or regions.
  handshake_failed,       ///< The two ends could not agree on a connection.
  remote_failure,         ///< The peer's adapter could not carry out a work request.
  adapter_failure,        ///< The local adapter could not carry out a work request.
  forked,                 ///< RDMA was in use before `fork()`, and this is the child.
  not_a_stream,           ///< The peer does not speak `Stream`'s protocol, or not this version.
  protocol_violation,     ///< The peer of a socket broke the protocol.
  adopted_memory,         ///< The processor would have to copy adopted memory.
  not_a_message_socket,   ///< The peer does not speak `MessageSocket`'s protocol, version 2.
  user_changed,           ///< The process changed its user or privileges after it opened RDMA.
  tcp_by_policy,          ///< Why TCP is used: the policy is `tcp_only`.
  peer_chose_tcp,         ///< Why TCP is used: the client came by TCP, though RDMA is served.
  rdma_silent,            ///< Why TCP is used: RDMA gave no answer in time.
  iwarp_needs_port,       ///< The device is iWARP, and `iwarp_port` gives it no port of its own.
  unknown_policy,         ///< `ASIO_RDMA_TRANSPORT` names no `TransportPolicy`.
  delivery_unknown,       ///< The connection ended without proof that the last transfers arrived.
  server_full,            ///< A socket's server has no room for another client.
  option_needs_tcp,       ///< RDMA cannot honour this option of an acceptor.
  no_rdma_core,           ///< librdmacm or libibverbs is not installed, or is too old.
  not_a_call_socket,      ///< The peer does not speak `CallSocket`'s protocol, version 1.
  call_dropped,           ///< The peer gave the call up.
  draining,               ///< The callee takes no more calls, and its program never saw this one.
};

/// The category of `Code`, named "asio_rdma".
const detail::errors::error_category& category() noexcept;

inline error_code make_error_code(Code code) noexcept {
  return {static_cast<int>(code), category()};
}

}  // namespace error
}  // namespace asio_rdma

/// @cond
template <>
struct ASIO_RDMA_IS_ERROR_CODE_ENUM<asio_rdma::error::Code> : std::true_type {};
/// @endcond
