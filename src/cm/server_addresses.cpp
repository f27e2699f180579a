#include "cm/server_addresses.hpp"

#include <algorithm>
#include <asio_rdma/detail/asio.hpp>
#include <charconv>

#include "device/addresses.hpp"
#include "verbs/descriptor_limit.hpp"

namespace asio_rdma::detail {
namespace {

std::vector<asio::ip::address> own_addresses(const asio::ip::address& source) {
  if (!source.is_unspecified()) return {source};
  std::vector<asio::ip::address> own;
  for (const RdmaAddress& entry : rdma_addresses()) {
    // Every interface has a link-local address. It comes last, and only as a last resort.
    const bool link_local = entry.address.is_v6() && entry.address.to_v6().is_link_local();
    if (!link_local || own.empty()) own.push_back(entry.address);
  }
  if (own.empty()) throw not_rdma("loopback stands for this machine's own RDMA addresses");
  return own;
}

}  // namespace

std::optional<Endpoint> parse_endpoint(const std::string& host, const std::string& service) {
  std::uint16_t port = 0;
  const char* const end = service.data() + service.size();
  const auto [stop, outcome] = std::from_chars(service.data(), end, port);
  // getaddrinfo would quietly take the number modulo 65536.
  if (outcome == std::errc::result_out_of_range) {
    throw verbs::Failure(asio::error::service_not_found, "port " + service + " is above 65535");
  }
  error_code error;
  const asio::ip::address address = asio::ip::make_address(host, error);
  if (error || outcome != std::errc() || stop != end) return std::nullopt;
  return Endpoint(address, port);
}

std::vector<Endpoint> look_up(const std::string& host, const std::string& service) {
  error_code error;
  std::vector<Endpoint> found;
  try {
    asio::io_context unused;
    for (const auto& entry : asio::ip::tcp::resolver(unused).resolve(host, service)) {
      found.push_back(entry.endpoint());
    }
  } catch (const system_error& thrown) {
    error = thrown.code();
  }
  if (!found.empty()) return found;
  // glibc may take a file that it could not open for one without the name.
  verbs::require_free_descriptors("looking up '" + host + "'", 1);
  throw verbs::Failure(error ? error : asio::error::host_not_found,
                       "cannot look up '" + host + "', port '" + service + "'");
}

bool is_this_machine(const Endpoint& endpoint) {
  const asio::ip::address address = unmapped(endpoint.address());
  return address.is_loopback() || address.is_unspecified();
}

std::vector<Endpoint> candidates(const std::vector<Endpoint>& named,
                                 const asio::ip::address& source) {
  require_scope(source);
  std::vector<Endpoint> usable;
  const auto add = [&](const asio::ip::address& address, std::uint16_t port) {
    const Endpoint endpoint(with_scope(address, scope_of(source)), port);
    if (lacks_scope(endpoint.address())) return;
    if ((source.is_unspecified() || source.is_v4() == address.is_v4()) &&
        std::find(usable.begin(), usable.end(), endpoint) == usable.end()) {
      usable.push_back(endpoint);
    }
  };
  for (const Endpoint& endpoint : named) {
    if (is_this_machine(endpoint)) {
      for (const asio::ip::address& own : own_addresses(source)) add(own, endpoint.port());
    } else {
      add(unmapped(endpoint.address()), endpoint.port());
    }
  }
  if (!usable.empty()) return usable;
  require_scope(named.front().address());
  throw verbs::Failure(asio::error::address_family_not_supported,
                       "cannot reach " + to_string(named.front()) + " from " + source.to_string());
}

bool is_vacant(const Endpoint& endpoint) noexcept {
  error_code error;
  verbs::capture(
      error, [&] { verbs::CmId(std::make_shared<verbs::EventChannel>()).bind(*endpoint.data()); });
  return !error;
}

}  // namespace asio_rdma::detail
