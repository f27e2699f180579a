#pragma once

#include <asio_rdma/connection.hpp>
#include <asio_rdma/connection_options.hpp>
#include <asio_rdma/device.hpp>
#include <cstdint>
#include <optional>

namespace asio_rdma {

namespace detail {
class DirectSetup;
}

/// What one end must know of the other to connect without rdma_cm.
struct QueuePairAddress {
  std::uint16_t lid = 0;  ///< InfiniBand's local address; 0 on RoCE.
  std::uint32_t qpn = 0;  ///< The queue pair's number, 24 bits.
  std::uint32_t psn = 0;  ///< The sequence number of its first packet, 24 bits.
  Gid gid{};              ///< All zeros on InfiniBand, unless a GID is in use.

  friend bool operator==(const QueuePairAddress&, const QueuePairAddress&) = default;
};

/// What rdma_cm would otherwise find out.
struct DirectOptions {
  /// The device's port, counted from 1.
  unsigned port = 1;
  /// The local GID. By default, on RoCE, the best RoCE v2 entry: IPv4, then global IPv6, then
  /// link-local. On InfiniBand none, and the LID serves; but 0 where the port needs a GID, as a
  /// virtual function does.
  std::optional<unsigned> gid_index{};
  /// The path MTU in bytes: 256, 512, 1024, 2048 or 4096. Both ends must use the same.
  std::size_t mtu = 1024;
  /// The service level, 0 to 15.
  unsigned service_level = 0;
  /// The entry of the port's P_Key table, which on InfiniBand selects the partition.
  unsigned pkey_index = 0;
};

/// Makes one `Connection` without rdma_cm, on InfiniBand or RoCE. The program carries each end's
/// `local_address()` to the other, by TCP for instance.
///
/// Nothing is negotiated, so both ends should use the same `read_depth` and `tuning`; here
/// `peer_rnr_retry_count` governs this end's sends. There is no private data, and **no disconnect
/// event**: a peer that has left shows only as `error::peer_unreachable` on the next transfer or
/// probe. So end with a message of your own. A probe is an empty write: set
/// `ConnectionOptions::keepalive` to zero for a peer whose queue pair allows no remote writes.
class DirectConnector {
 public:
  using executor_type = asio::any_io_executor;

  /// Makes the queue pair in the device's default domain, and posts its receives.
  template <detail::ExecutorOrContext Executor>
  DirectConnector(Executor&& executor, const Device& device, const DirectOptions& direct = {},
                  const ConnectionOptions& options = {})
      : DirectConnector(executor, device.default_domain(), direct, options) {}

  /// The same in a domain of the caller's choice.
  template <detail::ExecutorOrContext Executor>
  DirectConnector(Executor&& executor, const ProtectionDomain& domain,
                  const DirectOptions& direct = {}, const ConnectionOptions& options = {})
      : io_(detail::executor_of(executor)) {
    prepare(domain, direct, options);
  }

  template <detail::ExecutorOrContext Executor>
  DirectConnector(Executor&& executor, const Device& device, const DirectOptions& direct,
                  const ConnectionOptions& options, error_code& error)
      : io_(detail::executor_of(executor)) {
    const ProtectionDomain domain = device.default_domain(error);
    if (!error) prepare(domain, direct, options, error);
  }

  template <detail::ExecutorOrContext Executor>
  DirectConnector(Executor&& executor, const ProtectionDomain& domain, const DirectOptions& direct,
                  const ConnectionOptions& options, error_code& error)
      : io_(detail::executor_of(executor)) {
    prepare(domain, direct, options, error);
  }

  DirectConnector(DirectConnector&& other) noexcept = default;
  DirectConnector& operator=(DirectConnector&& other) noexcept;
  ~DirectConnector();

  [[nodiscard]] executor_type get_executor() const noexcept { return io_.executor; }

  /// What the peer must pass to its `connect`.
  [[nodiscard]] const QueuePairAddress& local_address() const noexcept { return local_; }

  /// Points the queue pair at `remote` and hands it over, which uses this object up.
  ///
  /// Nothing is sent, so success says nothing of the peer. Do not send before the peer has
  /// connected too: until then it drops packets, and they are retried only `retry_count` times.
  /// After `invalid_argument` another address may be tried.
  [[nodiscard]] Connection connect(const QueuePairAddress& remote);
  [[nodiscard]] Connection connect(const QueuePairAddress& remote, error_code& error);

 private:
  void prepare(const ProtectionDomain& domain, const DirectOptions& direct,
               const ConnectionOptions& options);
  void prepare(const ProtectionDomain& domain, const DirectOptions& direct,
               const ConnectionOptions& options, error_code& error);

  detail::IoExecutor io_;
  QueuePairAddress local_;
  std::shared_ptr<detail::DirectSetup> setup_;
};

}  // namespace asio_rdma
