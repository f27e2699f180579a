#pragma once

#include <array>
#include <asio_rdma/detail/asio.hpp>
#include <asio_rdma/detail/internals.hpp>
#include <asio_rdma/error.hpp>
#include <asio_rdma/protection_domain.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct ibv_context;

namespace asio_rdma {

namespace detail {
struct DeviceFacts;
}

/// A device that is `unsupported`, such as Amazon's EFA, has no reliable connections.
enum class Transport { infiniband, roce, iwarp, unsupported };

enum class PortState { down, initializing, armed, active };

/// The protocol that a GID is for. iWARP's entries count as `infiniband`, as the kernel lists them.
enum class GidType { infiniband, roce_v1, roce_v2 };

/// "InfiniBand", "RoCE", "iWARP" or "unsupported".
std::string_view to_string(Transport transport) noexcept;
/// "down", "initializing", "armed" or "active".
std::string_view to_string(PortState state) noexcept;
/// "InfiniBand", "RoCE v1" or "RoCE v2".
std::string_view to_string(GidType type) noexcept;

/// A port's global address. On RoCE it is an IPv6 address, or an IPv4 address mapped to one.
using Gid = std::array<std::uint8_t, 16>;

/// One entry of a port's GID table.
struct GidEntry {
  unsigned index = 0;
  Gid gid{};
  GidType type = GidType::infiniband;
  std::string interface;  ///< The network interface behind it, if there is one.
};

/// One physical port of a device.
struct Port {
  unsigned number = 0;  ///< Counted from 1.
  PortState state = PortState::down;
  Transport transport = Transport::infiniband;
  std::size_t mtu = 0;    ///< The active MTU, in bytes.
  std::uint16_t lid = 0;  ///< InfiniBand's local address; 0 elsewhere.
  std::vector<GidEntry> gids;
  /// On RoCE and iWARP: the port's network interface belongs to another network namespace.
  bool is_in_other_namespace = false;
};

/// One port's counters, under the names that its driver gives them in sysfs.
using Counters = std::map<std::string, std::uint64_t, std::less<>>;

/// What a device can do at most.
struct DeviceLimits {
  std::size_t max_queue_pairs = 0;
  std::size_t max_queue_depth = 0;
  std::size_t max_completions = 0;  ///< Entries of one completion queue.
  std::size_t max_regions = 0;
  std::size_t max_segments = 0;
  std::size_t max_read_segments = 0;
  std::size_t max_read_depth = 0;
  std::size_t max_message_size = 0;
  std::size_t max_shared_receive_depth = 0;  ///< 0 if it has no shared receive queues.
  bool atomics = false;
  bool immediate_data = false;    ///< With sends and writes. On iWARP the peer must have it too.
  bool immediate_writes = false;  ///< Immediate data with writes, even if not with sends.
  bool datagrams = false;
};

/// An RDMA adapter of this machine. A cheap, copyable description that holds no resource.
class Device {
 public:
  using native_handle_type = ibv_context*;

  /// Describes no device: its name is empty.
  Device() noexcept = default;

  [[nodiscard]] const std::string& name() const noexcept;
  [[nodiscard]] std::uint64_t guid() const noexcept;
  /// The transport of the first port.
  [[nodiscard]] Transport transport() const noexcept;
  /// Whether the kernel does the adapter's work in software (Soft-RoCE, Soft-iWARP).
  [[nodiscard]] bool is_emulated() const noexcept;
  /// The driver that the library takes it for, by its vendor: "mlx", "bnxt_re", "irdma", "cxgb4",
  /// "erdma", "mana", "efa", "rxe" or "siw". Empty for any other.
  [[nodiscard]] const std::string& driver() const noexcept;
  [[nodiscard]] const DeviceLimits& limits() const noexcept;

  /// The ports with their GIDs, as they are now.
  [[nodiscard]] std::vector<Port> ports() const;
  [[nodiscard]] std::vector<Port> ports(error_code& error) const;

  /// Each port's hardware counters, by port number: packets, retransmissions, errors and the like.
  ///
  /// They count the traffic of all processes, and the kernel may give values some 10 ms old.
  /// A port whose driver keeps none, as Soft-iWARP's, has an empty entry. The call can block for
  /// milliseconds. Fails if the device is empty or has been removed.
  [[nodiscard]] std::map<unsigned, Counters> counters() const;
  [[nodiscard]] std::map<unsigned, Counters> counters(error_code& error) const;

  /// The IP addresses at which rdma_cm reaches this device now, IPv4 first.
  [[nodiscard]] std::vector<asio::ip::address> addresses() const;
  [[nodiscard]] std::vector<asio::ip::address> addresses(error_code& error) const;

  /// The domain of every connection on this device that was given none. One for the whole process.
  [[nodiscard]] ProtectionDomain default_domain() const;
  [[nodiscard]] ProtectionDomain default_domain(error_code& error) const;

  /// The context that librdmacm opened, which the caller must not close. Hold a `ProtectionDomain`
  /// of this device while you use it: otherwise the device's removal closes it.
  [[nodiscard]] native_handle_type native_handle() const;
  [[nodiscard]] native_handle_type native_handle(error_code& error) const;

  explicit operator bool() const noexcept { return facts_ != nullptr; }

  friend bool operator==(const Device& left, const Device& right) noexcept {
    return left.name() == right.name();
  }

 private:
  friend detail::Internals;
  std::shared_ptr<const detail::DeviceFacts> facts_;
};

/// The devices that this process can open, by name. Having none is no error.
[[nodiscard]] std::vector<Device> devices();
[[nodiscard]] std::vector<Device> devices(error_code& error);

}  // namespace asio_rdma
