#include "verbs/behaviour.hpp"

#include <cerrno>

namespace asio_rdma::verbs {
namespace {

enum Vendor : std::uint32_t {
  untold = 0,  // MANA on Linux 6.12.
  mellanox = 0x02c9,
  microsoft = 0x1414,
  chelsio = 0x1425,
  broadcom = 0x14e4,
  amazon = 0x1d0f,
  alibaba = 0x1ded,
  intel = 0x8086,
  soft_iwarp = 0x626d74,
  soft_roce = 0xffffff,
};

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
    .key_of_nothing = 1,
    .status_of_rejection = 0,
    .status_of_no_listener = 0,
};

void add_soft_iwarp_faults(Behaviour& behaviour) noexcept {
  behaviour.completes_out_of_order = true;
  behaviour.empty_read_needs_entry = true;
  behaviour.lone_entry_is_read_by_address = true;
  behaviour.empty_read_is_unsafe = true;
  behaviour.overlooks_early_data = true;
  behaviour.excess_reads_deadlock = true;
  behaviour.blames_request_for_close = true;
  behaviour.longest_garbled_payload = 32;
  behaviour.raises_sigpipe = true;
  behaviour.needs_placeholder_queue = true;
}

void add_iwarp_driver(const ibv_device_attr& attributes, Behaviour& behaviour) noexcept {
  switch (attributes.vendor_id) {
    case soft_iwarp:
      // Where nobody listens, rdma_connect itself fails.
      behaviour.status_of_rejection = -ECONNRESET;
      behaviour.status_of_no_listener = -ECONNREFUSED;
      behaviour.server_may_probe_first = true;
      return add_soft_iwarp_faults(behaviour);
    case chelsio:
      behaviour.status_of_rejection = -ECONNREFUSED;
      behaviour.status_of_no_listener = -ECONNRESET;
      behaviour.disconnect_tells_cause = true;
      behaviour.destroy_waits_for_close = true;
      return;
    case intel:
      behaviour.status_of_rejection = -ECONNREFUSED;
      behaviour.status_of_no_listener = -ECONNRESET;
      behaviour.request_has_read_depths = false;
      // The X722's parts are 0x37xx.
      behaviour.adds_immediate_to_writes = attributes.vendor_part_id >> 8 != 0x37;
      return;
    case alibaba:
      behaviour.request_has_read_depths = false;
      behaviour.exchanges_read_depths = false;
      behaviour.adds_immediate_to_writes = true;
      behaviour.adds_immediate_to_sends = true;
      return;
    default:
      return;
  }
}

std::string_view driver_of(std::uint32_t vendor) noexcept {
  switch (vendor) {
    case mellanox:
      return "mlx";
    case untold:
    case microsoft:
      return "mana";
    case chelsio:
      return "cxgb4";
    case broadcom:
      return "bnxt_re";
    case amazon:
      return "efa";
    case alibaba:
      return "erdma";
    case intel:
      return "irdma";
    case soft_iwarp:
      return "siw";
    case soft_roce:
      return "rxe";
    default:
      return {};
  }
}

}  // namespace

Behaviour behaviour_of(const ibv_device& device, const ibv_device_attr& attributes) noexcept {
  const std::uint32_t vendor = attributes.vendor_id;
  Behaviour behaviour;
  if (device.transport_type == IBV_TRANSPORT_IWARP) {
    behaviour = iwarp;
    add_iwarp_driver(attributes, behaviour);
  } else if (device.transport_type != IBV_TRANSPORT_IB) {
    behaviour.has_connections = behaviour.has_datagrams = false;
  } else if (vendor == untold || vendor == microsoft) {
    behaviour.has_datagrams = false;
    behaviour.ignores_inline = true;
  }
  behaviour.hides_rnr = behaviour.blames_request_for_route = vendor == soft_roce;
  behaviour.sizes_slots_by_operations = vendor == mellanox;
  behaviour.is_emulated = vendor == soft_roce || vendor == soft_iwarp;
  behaviour.driver = driver_of(vendor);
  return behaviour;
}

}  // namespace asio_rdma::verbs
