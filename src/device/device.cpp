#include <net/if.h>

#include <algorithm>
#include <asio_rdma/device.hpp>
#include <boost/endian/conversion.hpp>

#include "device/addresses.hpp"
#include "device/counters.hpp"
#include "device/device_facts.hpp"
#include "internals.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma {
namespace {

// For a port that does not tell its largest message. No driver that does tell has less in hardware.
constexpr std::uint32_t usual_largest_message = 1U << 30;

const detail::DeviceFacts& facts_or_none(const detail::DeviceFacts* facts) noexcept {
  // Never destroyed, for a global's destructor, and made without the heap.
  alignas(detail::DeviceFacts) static std::array<std::byte, sizeof(detail::DeviceFacts)> storage;
  static const auto* const none = new (storage.data()) detail::DeviceFacts;
  return facts != nullptr ? *facts : *none;
}

Transport transport_of(const verbs::DeviceContext& context, const ibv_port_attr& port) noexcept {
  if (!context.behaviour().has_connections) return Transport::unsupported;
  if (context.is_iwarp()) return Transport::iwarp;
  return port.link_layer == IBV_LINK_LAYER_ETHERNET ? Transport::roce : Transport::infiniband;
}

PortState state_of(const ibv_port_attr& port) noexcept {
  switch (port.state) {
    case IBV_PORT_INIT:
      return PortState::initializing;
    case IBV_PORT_ARMED:
      return PortState::armed;
    case IBV_PORT_ACTIVE:
    case IBV_PORT_ACTIVE_DEFER:
      return PortState::active;
    default:
      return PortState::down;
  }
}

GidEntry to_entry(const ibv_gid_entry& native) {
  GidEntry entry;
  entry.index = native.gid_index;
  std::copy_n(std::begin(native.gid.raw), entry.gid.size(), entry.gid.begin());
  if (native.gid_type == IBV_GID_TYPE_ROCE_V1) entry.type = GidType::roce_v1;
  if (native.gid_type == IBV_GID_TYPE_ROCE_V2) entry.type = GidType::roce_v2;
  std::array<char, IF_NAMESIZE> name{};
  if (if_indextoname(native.ndev_ifindex, name.data()) != nullptr) entry.interface = name.data();
  return entry;
}

DeviceLimits limits_of(const verbs::DeviceContext& context) noexcept {
  const ibv_device_attr& device = context.attributes();
  const verbs::Behaviour& behaviour = context.behaviour();
  const std::uint32_t largest_message = context.first_port().max_msg_sz;
  const auto count = [](int value) { return static_cast<std::size_t>(std::max(value, 0)); };
  return {
      .max_queue_pairs = count(device.max_qp),
      .max_queue_depth = count(device.max_qp_wr),
      .max_completions = count(device.max_cqe),
      .max_regions = count(device.max_mr),
      .max_segments = count(device.max_sge),
      .max_read_segments = count(std::max(device.max_sge_rd, 1)),
      .max_read_depth = count(std::min(device.max_qp_rd_atom, device.max_qp_init_rd_atom)),
      .max_message_size = largest_message != 0 ? largest_message : usual_largest_message,
      .max_shared_receive_depth = device.max_srq > 0 ? count(device.max_srq_wr) : 0,
      .atomics = device.atomic_cap != IBV_ATOMIC_NONE,
      .immediate_data = behaviour.has_send_with_immediate || behaviour.adds_immediate_to_sends,
      .immediate_writes = behaviour.has_send_with_immediate || behaviour.adds_immediate_to_writes,
      .datagrams = behaviour.has_datagrams,
  };
}

}  // namespace

Device detail::describe(const verbs::DeviceContext& context) {
  Device device;
  Internals::facts(device) = std::make_shared<const DeviceFacts>(DeviceFacts{
      .name = context.name(),
      .guid = boost::endian::big_to_native(std::uint64_t{context.attributes().node_guid}),
      .transport = transport_of(context, context.first_port()),
      .emulated = context.behaviour().is_emulated,
      .driver = std::string(context.behaviour().driver),
      .limits = limits_of(context),
  });
  return device;
}

verbs::DeviceContext::Pointer detail::open(const Device& device) {
  if (!device) throw verbs::Failure(error::no_device, "the Device is empty");
  return verbs::DeviceContext::open(device.name());
}

std::string_view to_string(Transport transport) noexcept {
  if (transport == Transport::iwarp) return "iWARP";
  if (transport == Transport::unsupported) return "unsupported";
  return transport == Transport::roce ? "RoCE" : "InfiniBand";
}

std::string_view to_string(PortState state) noexcept {
  constexpr std::array<std::string_view, 4> names{"down", "initializing", "armed", "active"};
  return names[static_cast<std::size_t>(state)];
}

std::string_view to_string(GidType type) noexcept {
  if (type == GidType::roce_v2) return "RoCE v2";
  return type == GidType::roce_v1 ? "RoCE v1" : "InfiniBand";
}

const std::string& Device::name() const noexcept { return facts_or_none(facts_.get()).name; }

std::uint64_t Device::guid() const noexcept { return facts_or_none(facts_.get()).guid; }

Transport Device::transport() const noexcept { return facts_or_none(facts_.get()).transport; }

bool Device::is_emulated() const noexcept { return facts_or_none(facts_.get()).emulated; }

const std::string& Device::driver() const noexcept { return facts_or_none(facts_.get()).driver; }

const DeviceLimits& Device::limits() const noexcept { return facts_or_none(facts_.get()).limits; }

std::vector<Port> Device::ports() const {
  const auto context = detail::open(*this);
  const std::vector<ibv_gid_entry> gids = context->query_gids();
  std::vector<Port> ports;
  for (unsigned number = 1; number <= context->attributes().phys_port_cnt; ++number) {
    const ibv_port_attr native = context->query_port(static_cast<std::uint8_t>(number));
    Port& port = ports.emplace_back();
    port.number = number;
    port.state = state_of(native);
    port.transport = transport_of(*context, native);
    port.mtu = verbs::mtu_of(native);
    // irdma reports a LID on Ethernet.
    if (port.transport == Transport::infiniband) port.lid = native.lid;
    for (const ibv_gid_entry& gid : gids) {
      if (gid.port_num == number) port.gids.push_back(to_entry(gid));
    }
    port.is_in_other_namespace = detail::is_in_other_namespace(*context, number);
  }
  return ports;
}

std::vector<Port> Device::ports(error_code& error) const {
  return verbs::capture(error, [&] { return ports(); });
}

std::map<unsigned, Counters> Device::counters() const {
  const unsigned port_count = detail::open(*this)->attributes().phys_port_cnt;
  std::map<unsigned, Counters> ports;
  for (unsigned port = 1; port <= port_count; ++port) {
    ports[port] = detail::read_counters(name(), port);
  }
  return ports;
}

std::map<unsigned, Counters> Device::counters(error_code& error) const {
  return verbs::capture(error, [&] { return counters(); });
}

ibv_context* Device::native_handle() const { return detail::open(*this)->get(); }

ibv_context* Device::native_handle(error_code& error) const {
  return verbs::capture(error, [&] { return native_handle(); });
}

std::vector<asio::ip::address> Device::addresses() const {
  detail::open(*this);  // Throws if the device is gone.
  std::vector<asio::ip::address> own;
  for (const detail::RdmaAddress& entry : detail::rdma_addresses()) {
    if (entry.device == name()) own.push_back(entry.address);
  }
  return own;
}

std::vector<asio::ip::address> Device::addresses(error_code& error) const {
  return verbs::capture(error, [&] { return addresses(); });
}

std::vector<Device> devices() {
  std::vector<Device> found;
  for (const auto& context : verbs::DeviceContext::open_all()) {
    found.push_back(detail::describe(*context));
  }
  std::sort(found.begin(), found.end(),
            [](const Device& left, const Device& right) { return left.name() < right.name(); });
  return found;
}

std::vector<Device> devices(error_code& error) {
  return verbs::capture(error, [] { return devices(); });
}

}  // namespace asio_rdma
