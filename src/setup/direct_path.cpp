#include "setup/direct_path.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "connection/settings.hpp"
#include "device/addresses.hpp"

namespace asio_rdma::detail {

const Port& choose_port(const std::vector<Port>& ports, const DirectOptions& options) {
  const std::string name = "port " + std::to_string(options.port);
  require(options.port >= 1 && options.port <= ports.size(),
          "there is no " + name + "; the device has " + std::to_string(ports.size()));
  const Port& port = ports[options.port - 1];
  if (port.state != PortState::active) {
    throw verbs::Failure(asio::error::network_down,
                         name + " is " + std::string(to_string(port.state)));
  }
  require(std::has_single_bit(options.mtu) && options.mtu >= 256 && options.mtu <= 4096,
          "mtu must be 256, 512, 1024, 2048 or 4096");
  require(options.mtu <= port.mtu, "an mtu of " + std::to_string(options.mtu) + " exceeds the " +
                                       std::to_string(port.mtu) + " of " + name);
  require(options.service_level <= 15, "service_level must be from 0 to 15");
  return port;
}

std::optional<GidEntry> choose_gid(const Port& port, std::optional<unsigned> index,
                                   const std::function<bool(const asio::ip::address&)>& is_own) {
  if (index) {
    std::string in_use;
    for (const GidEntry& entry : port.gids) {
      if (entry.index == *index) return entry;
      in_use += " " + std::to_string(entry.index);
    }
    require(false, "there is no GID " + std::to_string(*index) + "; the port has" + in_use);
  }
  if (port.lid != 0) return std::nullopt;

  // The table also holds other containers' addresses. RoCE v1 cannot be routed.
  const auto order = [&](const GidEntry& entry) {
    const asio::ip::address address = to_address(entry.gid);
    return std::tuple(!is_own(address), entry.type != GidType::roce_v2, rank(address));
  };
  const auto best = std::min_element(
      port.gids.begin(), port.gids.end(),
      [&](const auto& left, const auto& right) { return order(left) < order(right); });
  if (best == port.gids.end()) throw not_rdma("the port has no GID");
  return *best;
}

void validate(const QueuePairAddress& remote, const QueuePairAddress& local) {
  constexpr std::uint32_t largest = 0xffffff;
  require(remote.qpn > 1 && remote.qpn <= largest, "the peer's QPN must be from 2 to 0xffffff");
  require(remote.psn <= largest, "the peer's PSN must fit in 24 bits");
  if (local.lid != 0) return require(remote.lid != 0, "the peer has no LID");

  require(remote.gid != Gid(), "the peer gave no GID, which RoCE needs");
  const asio::ip::address own = to_address(local.gid);
  const asio::ip::address peer = to_address(remote.gid);
  require(own.is_v4() == peer.is_v4(), "the GIDs " + own.to_string() + " and " + peer.to_string() +
                                           " are of two address families; choose a gid_index");
}

}  // namespace asio_rdma::detail
