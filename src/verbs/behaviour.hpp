#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <string_view>

namespace asio_rdma::verbs {

/// How a device behaves. Code outside this folder asks for these, and never for the transport.
/// The defaults are InfiniBand's and RoCE's.
struct Behaviour {
  // Facts of a transport.

  /// A send's or write's completion says only that the local adapter has the bytes.
  bool completion_is_local = false;
  /// The server must not post before the client has.
  bool client_sends_first = false;
  /// A send that finds no receive is tried again (RNR retry). Otherwise the connection ends.
  bool has_rnr_retry = true;
  /// A peer's mistake and its orderly end look the same: the connection closes.
  bool errors_only_close = false;
  /// The local buffer of a READ must allow remote writes.
  bool read_sink_needs_remote_write = false;
  /// Every peer has immediate data, so a protocol may count on it.
  bool has_send_with_immediate = true;
  /// False for a device that is neither InfiniBand, RoCE nor iWARP.
  bool has_connections = true;
  bool has_datagrams = true;
  /// The queue pair can be connected by hand, without rdma_cm.
  bool connects_without_cm = true;
  /// The handshake is InfiniBand's: three messages, by way of RTR, with `rdma_notify`.
  bool has_infiniband_handshake = true;
  /// rdma_cm's ports are TCP's.
  bool uses_tcp_ports = false;
  /// `rdma_connect` and `rdma_accept` may wait for the peer, and so may destroying a queue pair
  /// while either is unanswered.
  bool handshake_calls_block = false;
  /// The two read depths in a client's ESTABLISHED may be either way round.
  bool may_swap_read_depths = false;

  /// The lkey and the rkey of a work request without bytes. No adapter should look at them, but
  /// Chelsio's ends the connection for 0, and it may be the peer.
  std::uint32_t key_of_nothing = 0;

  // Ways of one adapter's driver. docs/adapters.md names the drivers.

  /// The status of REJECTED if the peer's program refused, and if nobody listens. InfiniBand's are
  /// no errno values. Both are 0 if the driver cannot tell the two apart, or is not known.
  int status_of_rejection = 28;
  int status_of_no_listener = 8;
  /// A request has both of the client's read depths.
  bool request_has_read_depths = true;
  /// Otherwise neither end learns the other's.
  bool exchanges_read_depths = true;
  /// DISCONNECTED tells a reset or a timeout by its status. A flush may come before it.
  bool disconnect_tells_cause = false;
  /// Once a connection is closing in order, destroying its queue pair waits for the peer.
  bool destroy_waits_for_close = false;
  /// Immediate data that it adds to iWARP. Only the program can know that the peer has it too.
  bool adds_immediate_to_writes = false;
  bool adds_immediate_to_sends = false;
  /// Despite `client_sends_first`, an empty WRITE to a client that has been silent does no harm.
  bool server_may_probe_first = false;
  /// It grants inline data, and then ignores IBV_SEND_INLINE.
  bool ignores_inline = false;
  /// Its send slots have room for binding a memory window, unless `send_ops_flags` rule that out.
  bool sizes_slots_by_operations = false;

  // Faults of Soft-iWARP's driver.

  /// A completion vouches for no other, and an unsignalled work request's bytes are read later.
  bool completes_out_of_order = false;
  /// It reads a scatter/gather entry even for an empty READ.
  bool empty_read_needs_entry = false;
  /// It copies a short SEND or WRITE of one scatter/gather entry from the program's address, and
  /// not from the pinned pages.
  bool lone_entry_is_read_by_address = false;
  /// An empty READ that finds the peer transmitting ends the connection. But the kernel's TCP
  /// socket shows what has arrived.
  bool empty_read_is_unsafe = false;
  /// A server overlooks what arrives during its `rdma_accept`, until the next packet comes.
  bool overlooks_early_data = false;
  /// A READ beyond the read depth also holds up the answers to the peer's READs.
  bool excess_reads_deadlock = false;
  /// The work request that was being sent when the peer closed fails with LOC_QP_OP_ERR.
  bool blames_request_for_close = false;
  /// In some kernels, such as 6.12.117, it garbles a SEND, WRITE or READ of up to this many bytes
  /// whose source is one scatter/gather entry that crosses a page boundary, and is not inline.
  std::uint32_t longest_garbled_payload = 0;
  /// It writes to its socket on the caller's thread, without MSG_NOSIGNAL.
  bool raises_sigpipe = false;
  /// Its provider cannot map a queue at one particular offset.
  bool needs_placeholder_queue = false;

  // Faults of Soft-RoCE's driver.

  /// Waiting out RNR NAKs uses up the retries that are meant for a silent peer. Only the port's
  /// counter tells the two apart.
  bool hides_rnr = false;
  /// A work request whose packet finds no route fails with LOC_QP_OP_ERR.
  bool blames_request_for_route = false;

  /// The kernel does the adapter's work, and keeps the queues, so those pin nothing.
  bool is_emulated = false;
  /// Only for telling the user. Empty if it is not known.
  std::string_view driver{};
};

Behaviour behaviour_of(const ibv_device& device, const ibv_device_attr& attributes) noexcept;

}  // namespace asio_rdma::verbs
