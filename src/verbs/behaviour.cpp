#include "verbs/behaviour.hpp"

#include <cstdint>

namespace asio_rdma::verbs {
namespace {

constexpr std::uint32_t soft_roce_vendor = 0xffffff;
constexpr std::uint32_t soft_iwarp_vendor = 0x626d74;

constexpr Behaviour iwarp{
    .completion_is_local = true,
    .client_sends_first = true,
    .has_rnr_retry = false,
    .errors_only_close = true,
    .read_sink_needs_remote_write = true,
    .has_send_with_immediate = false,
    .has_datagrams = false,
    .connects_without_cm = false,
    .has_infiniband_handshake = false,
    .uses_tcp_ports = true,
    .handshake_calls_block = true,
    .may_swap_read_depths = true,
};

void add_soft_iwarp_faults(Behaviour& behaviour) noexcept {
  behaviour.completes_out_of_order = true;
  behaviour.empty_read_needs_entry = true;
  behaviour.lone_entry_is_read_by_address = true;
  behaviour.empty_read_is_unsafe = true;
  behaviour.excess_reads_deadlock = true;
  behaviour.blames_request_for_close = true;
  behaviour.raises_sigpipe = true;
  behaviour.needs_placeholder_queue = true;
}

}  // namespace

Behaviour behaviour_of(const ibv_device& device, const ibv_device_attr& attributes) noexcept {
  Behaviour behaviour = device.transport_type == IBV_TRANSPORT_IWARP ? iwarp : Behaviour();
  if (attributes.vendor_id == soft_iwarp_vendor) add_soft_iwarp_faults(behaviour);
  behaviour.is_emulated =
      attributes.vendor_id == soft_roce_vendor || attributes.vendor_id == soft_iwarp_vendor;
  return behaviour;
}

}  // namespace asio_rdma::verbs
