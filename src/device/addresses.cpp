#include "device/addresses.hpp"

#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "verbs/cm_id.hpp"

namespace asio_rdma::detail {
namespace {

std::vector<asio::ip::address> interface_addresses() {
  ifaddrs* first = nullptr;
  verbs::check("getifaddrs", getifaddrs(&first));
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);

  std::vector<asio::ip::address> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    const auto family = entry->ifa_addr->sa_family;
    if (family == AF_INET || family == AF_INET6) {
      addresses.push_back(to_endpoint(*entry->ifa_addr).address());
    }
  }
  return addresses;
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

std::string to_string(const Endpoint& endpoint) {
  const std::string address = endpoint.address().to_string();
  const std::string port = std::to_string(endpoint.port());
  return endpoint.address().is_v4() ? address + ":" + port : "[" + address + "]:" + port;
}

bool is_own_address(const asio::ip::address& address) {
  // The scope of a link-local address is not compared: a request may not carry it.
  const auto matches = [&](const asio::ip::address& own) {
    if (own.is_v4() || address.is_v4()) return own == address;
    return own.to_v6().to_bytes() == address.to_v6().to_bytes();
  };
  const std::vector<asio::ip::address> addresses = interface_addresses();
  return std::any_of(addresses.begin(), addresses.end(), matches);
}

std::vector<RdmaAddress> rdma_addresses() {
  const auto channel = std::make_shared<verbs::EventChannel>();
  std::vector<RdmaAddress> usable;
  for (const asio::ip::address& address : interface_addresses()) {
    if (address.is_loopback()) continue;
    // Binding is the one test that holds on every transport.
    verbs::CmId id(channel);
    error_code error;
    verbs::capture(error, [&] { id.bind(*Endpoint(address, 0).data()); });
    if (error || id.device() == nullptr) continue;
    const auto worse = std::find_if(usable.begin(), usable.end(), [&](const RdmaAddress& each) {
      return rank(each.address) > rank(address);
    });
    usable.insert(worse, {address, id.device()->device->name});
  }
  return usable;
}

verbs::Failure not_rdma(const std::string& figures) {
  error_code ignored;
  std::string list;
  for (const RdmaAddress& entry : verbs::capture(ignored, rdma_addresses)) {
    list += (list.empty() ? "" : ", ") + entry.address.to_string() + " on " + entry.device;
  }
  return {error::address_not_rdma,
          figures + (list.empty() ? " (no address of this machine has an RDMA device)"
                                  : " (this machine's RDMA addresses are " + list + ")")};
}

}  // namespace asio_rdma::detail
