#include "device/addresses.hpp"

#include <ifaddrs.h>
#include <net/if.h>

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

std::vector<InterfaceAddress> interface_addresses() {
  ifaddrs* first = nullptr;
  verbs::check("getifaddrs", getifaddrs(&first));
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);

  std::vector<InterfaceAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    const auto family = entry->ifa_addr->sa_family;
    if (family == AF_INET || family == AF_INET6) {
      addresses.push_back({to_endpoint(*entry->ifa_addr).address(), entry->ifa_name});
    }
  }
  return addresses;
}

std::vector<InterfaceAddress> holders_of(const asio::ip::address& address) {
  std::vector<InterfaceAddress> holders = interface_addresses();
  std::erase_if(holders, [&](const InterfaceAddress& entry) {
    return entry.address != with_scope(address, scope_of(entry.address));
  });
  return holders;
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
  return {error::address_not_rdma,
          figures + (list.empty() ? " (no address of this machine has an RDMA device)"
                                  : " (this machine's RDMA addresses are " + list + ")")};
}

}  // namespace asio_rdma::detail
