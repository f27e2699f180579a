#include "connection/path_evidence.hpp"

#include "device/addresses.hpp"
#include "device/counters.hpp"

namespace asio_rdma::detail {

PathEvidence::PathEvidence(const Established& established, const ConnectionInfo& info)
    : info_(info),
      uses_cm_(established.id != nullptr),
      port_(uses_cm_ ? established.id->port_number() : established.direct_path.port),
      path_mtu_(uses_cm_ ? established.id->path_mtu() : established.direct_path.mtu) {}

// Two readings are kept, so that the span since the earlier one is both recent and long enough.
void PathEvidence::note_stall(Clock::time_point now) {
  if (later_rnr_naks_ && now - sampled_ < sampling_period) return;
  sampled_ = now;
  verbs::failure_of([&] { earlier_rnr_naks_ = std::exchange(later_rnr_naks_, read_rnr_naks()); });
}

void PathEvidence::add_to(FailureContext& context, const verbs::DeviceContext& device) const {
  add_mtus_to(context, device);
  add_address_to(context, device);
  if (!later_rnr_naks_) return;
  const std::uint64_t before = earlier_rnr_naks_.value_or(*later_rnr_naks_);
  const std::uint64_t count = std::max(read_rnr_naks().value_or(0), before) - before;
  if (count != 0 || earlier_rnr_naks_) context.rnr_naks = count;
}

void PathEvidence::add_to_departure(FailureContext& context,
                                    const verbs::DeviceContext& device) const {
  if (path_mtu_ > verbs::mtu_of(device.first_port())) add_mtus_to(context, device);
  // Soft-iWARP terminates the connections of an interface that goes down.
  if (context.was_terminated || context.stranded_bytes != 0) add_address_to(context, device);
}

void PathEvidence::add_address_to(FailureContext& context,
                                  const verbs::DeviceContext& device) const {
  verbs::failure_of([&] {
    // Without rdma_cm the address stands for a GID, which need not be any interface's.
    const asio::ip::address local = info_.local.address();
    if (!uses_cm_ || is_own_address(local)) return;
    context.lost_address = local;
    // An interface that goes down keeps its IPv4 addresses, and loses its IPv6 addresses.
    context.port_is_down =
        is_on_interface_that_is_down(local) || device.query_port(port_).state < IBV_PORT_ACTIVE;
  });
}

void PathEvidence::add_mtus_to(FailureContext& context, const verbs::DeviceContext& device) const {
  if (path_mtu_ == 0) return;
  context.mtu = {.of_path = path_mtu_, .of_port = path_mtu_, .is_set_by_hand = !uses_cm_};
  verbs::failure_of([&] { context.mtu.of_port = verbs::mtu_of(device.query_port(port_)); });
}

std::optional<std::uint64_t> PathEvidence::read_rnr_naks() const {
  return read_driver_counter(info_.device.name(), port_, "rcvd_rnr_err");
}

}  // namespace asio_rdma::detail
