#include "device/addresses.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netpacket/packet.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "verbs/cm_id.hpp"

namespace asio_rdma::detail {
namespace {

struct InterfaceAddress {
  asio::ip::address address;
  std::string interface;
};

std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list_interfaces() {
  ifaddrs* first = nullptr;
  verbs::check("getifaddrs", getifaddrs(&first));
  return {first, freeifaddrs};
}

/// Of the interfaces that are up, or else of those that are down.
std::vector<InterfaceAddress> interface_addresses(bool up = true) {
  const auto list = list_interfaces();
  std::vector<InterfaceAddress> addresses;
  for (const ifaddrs* entry = list.get(); entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || ((entry->ifa_flags & IFF_UP) != 0) != up) continue;
    const auto family = entry->ifa_addr->sa_family;
    if (family == AF_INET || family == AF_INET6) {
      addresses.push_back({to_endpoint(*entry->ifa_addr).address(), entry->ifa_name});
    }
  }
  return addresses;
}

std::vector<InterfaceAddress> holders_of(const asio::ip::address& address, bool up = true) {
  std::vector<InterfaceAddress> holders = interface_addresses(up);
  std::erase_if(holders, [&](const InterfaceAddress& entry) {
    return entry.address != with_scope(address, scope_of(entry.address));
  });
  return holders;
}

Gid bytes_of_gid(const ibv_gid& native) noexcept { return std::to_array(native.raw); }

/// iWARP's GID begins with its interface's MAC address, and RoCE's default GID ends with that
/// address as an EUI-64.
bool is_made_from(const Gid& gid, const sockaddr_ll& link) noexcept {
  const auto& mac = link.sll_addr;
  const auto flipped = static_cast<std::uint8_t>(mac[0] ^ 2);
  return gid == Gid{mac[0], mac[1], mac[2], mac[3], mac[4], mac[5]} ||
         gid == Gid{0xfe,    0x80,   0,      0,    0,    0,      0,      0,
                    flipped, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]};
}

/// What keeps ports from having an address here, each after a semicolon.
std::string about_unusable_ports() {
  std::string text;
  for (const auto& device : verbs::DeviceContext::open_all()) {
    for (unsigned port = 1; port <= device->attributes().phys_port_cnt; ++port) {
      const std::string name = "port " + std::to_string(port) + " of " + device->name();
      if (is_in_other_namespace(*device, port)) {
        text += "; the interface of " + name + " is in another network namespace";
      } else if (device->query_port(static_cast<std::uint8_t>(port)).state < IBV_PORT_ACTIVE) {
        text += "; " + name + " is down";
      }
    }
  }
  return text;
}

}  // namespace

asio::ip::address unmapped(const asio::ip::address& address) {
  if (address.is_v4() || !address.to_v6().is_v4_mapped()) return address;
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6());
}

Endpoint to_endpoint(const sockaddr& address) {
  Endpoint endpoint;
  if (address.sa_family == AF_INET) std::memcpy(endpoint.data(), &address, sizeof(sockaddr_in));
  if (address.sa_family == AF_INET6) std::memcpy(endpoint.data(), &address, sizeof(sockaddr_in6));
  return {unmapped(endpoint.address()), endpoint.port()};
}

asio::ip::address to_address(const Gid& gid) { return unmapped(asio::ip::address_v6(gid)); }

int rank(const asio::ip::address& address) {
  if (address.is_v4()) return 0;
  return address.to_v6().is_link_local() ? 2 : 1;
}

[[gnu::noinline]] std::string to_string(const Endpoint& endpoint) {
  const std::string address = endpoint.address().to_string();
  const std::string port = std::to_string(endpoint.port());
  return endpoint.address().is_v4() ? address + ":" + port : "[" + address + "]:" + port;
}

bool is_own_address(const asio::ip::address& address) { return !holders_of(address).empty(); }

bool is_on_interface_that_is_down(const asio::ip::address& address) {
  return !holders_of(address, false).empty();
}

bool is_own_port(const Gid& gid, std::uint16_t lid) {
  for (const auto& device : verbs::DeviceContext::open_all()) {
    for (const ibv_gid_entry& entry : device->query_gids()) {
      const bool has_gid = bytes_of_gid(entry.gid) == gid;
      if (!has_gid && gid != Gid()) continue;
      const ibv_port_attr port = device->query_port(static_cast<std::uint8_t>(entry.port_num));
      const bool has_lid = lid >> port.lmc == port.lid >> port.lmc;
      if (port.link_layer == IBV_LINK_LAYER_ETHERNET ? has_gid : has_lid) return true;
    }
  }
  return false;
}

bool is_in_other_namespace(const verbs::DeviceContext& device, unsigned port) {
  if (device.query_port(static_cast<std::uint8_t>(port)).link_layer != IBV_LINK_LAYER_ETHERNET) {
    return false;
  }
  const auto list = list_interfaces();
  bool has_gid = false;
  for (const ibv_gid_entry& native : device.query_gids()) {
    if (native.port_num != port) continue;
    has_gid = true;
    const Gid gid = bytes_of_gid(native.gid);
    for (const ifaddrs* entry = list.get(); entry != nullptr; entry = entry->ifa_next) {
      const sockaddr* const address = entry->ifa_addr;
      if (address == nullptr) continue;
      if (address->sa_family == AF_PACKET
              ? is_made_from(gid, *reinterpret_cast<const sockaddr_ll*>(address))
              : to_endpoint(*address).address() == to_address(gid)) {
        return false;
      }
    }
  }
  return has_gid;
}

unsigned scope_of(const asio::ip::address& address) noexcept {
  return address.is_v6() ? address.to_v6().scope_id() : 0;
}

bool lacks_scope(const asio::ip::address& address) noexcept {
  return address.is_v6() && address.to_v6().is_link_local() && scope_of(address) == 0;
}

asio::ip::address with_scope(const asio::ip::address& address, unsigned interface) noexcept {
  if (!lacks_scope(address)) return address;
  return asio::ip::address_v6(address.to_v6().to_bytes(), interface);
}

void require_scope(const asio::ip::address& address) {
  if (!lacks_scope(address)) return;
  const std::string text = address.to_string();
  throw verbs::Failure(asio::error::invalid_argument,
                       text + " is link-local, so it needs a scope: write " + text +
                           "%INTERFACE, with this machine's interface on that link");
}

unsigned interface_of(const asio::ip::address& own, const verbs::DeviceContext* device) {
  const std::vector<InterfaceAddress> holders = holders_of(own);
  if (holders.empty()) return 0;
  if (holders.size() > 1 && device != nullptr) {
    for (const ibv_gid_entry& gid : device->query_gids()) {
      for (const InterfaceAddress& holder : holders) {
        if (if_nametoindex(holder.interface.c_str()) == gid.ndev_ifindex) return gid.ndev_ifindex;
      }
    }
  }
  return if_nametoindex(holders.front().interface.c_str());
}

std::vector<RdmaAddress> rdma_addresses() {
  const auto channel = std::make_shared<verbs::EventChannel>();
  std::vector<RdmaAddress> usable;
  for (const InterfaceAddress& entry : interface_addresses()) {
    const asio::ip::address& address = entry.address;
    if (address.is_loopback()) continue;
    // Binding is the one test that holds on every transport.
    verbs::CmId id(channel);
    const auto failure = verbs::failure_of([&] { id.bind(*Endpoint(address, 0).data()); });
    if (failure && failure->system_number() == EMFILE) throw verbs::Failure(*failure);
    if (failure || id.device() == nullptr) continue;
    const auto worse = std::find_if(usable.begin(), usable.end(), [&](const RdmaAddress& each) {
      return rank(each.address) > rank(address);
    });
    usable.insert(worse, {address, id.device()->device->name});
  }
  return usable;
}

verbs::Failure not_rdma(const std::string& figures) {
  error_code error;
  std::string list;
  for (const RdmaAddress& entry : verbs::capture(error, rdma_addresses)) {
    list += (list.empty() ? "" : ", ") + entry.address.to_string() + " on " + entry.device;
  }
  if (error == asio::error::no_descriptors) return {error::address_not_rdma, figures};
  list = list.empty() ? "no address of this machine has an RDMA device"
                      : "this machine's RDMA addresses are " + list;
  return {error::address_not_rdma,
          figures + " (" + list + verbs::capture(error, about_unusable_ports) + ")"};
}

}  // namespace asio_rdma::detail
