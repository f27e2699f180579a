#pragma once

#include <functional>
#include <map>
#include <memory>
#include <unordered_map>

#include "datagram/peer_path.hpp"
#include "engine/engine.hpp"
#include "memory/domain.hpp"

namespace asio_rdma::detail {

/// The address handles of one port's peers, and the sends that wait for one.
///
/// On RoCE, making a handle waits for ARP, so the pool does it. The handle then holds that link
/// address for good, so none is kept for long.
class AddressHandles {
 public:
  /// Gets back a send that has waited: with its handle, or with the reason why it has none.
  using Ready = std::function<void(DatagramTransfer&, const std::optional<Failure>&)>;

  AddressHandles(Engine& engine, std::shared_ptr<Domain> domain, std::uint8_t port, Ready ready);

  /// Gives `send` its handle. False if it must wait for one. Throws a `Failure`.
  bool provide(DatagramTransfer& send, const PeerPath& peer);
  /// The next send to `peer` gets a new handle.
  void forget(const PeerPath& peer);

  /// These two take waiting sends out. The first gives null once there is none.
  DatagramTransfer* withdraw_any() noexcept;
  bool withdraw(Operation& send) noexcept;

 private:
  struct Entry {
    /// Null while it is being made.
    std::shared_ptr<ibv_ah> handle;
    BlockingCall call;
    OperationQueue<DatagramTransfer> waiting;
  };
  using Entries = std::map<std::pair<Gid, std::uint16_t>, Entry>;

  Entries::iterator add(const PeerPath& peer);
  void finish(Entries::iterator entry, const std::optional<Failure>& failure);
  void forget_all() noexcept;

  Engine& engine_;
  std::shared_ptr<Domain> domain_;
  std::uint8_t port_;
  Ready ready_;
  Entries entries_;
  std::unordered_map<const Operation*, Entries::iterator> places_;
  Deadline expiry_{[this] { forget_all(); }};
};

}  // namespace asio_rdma::detail
