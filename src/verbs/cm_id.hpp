#pragma once

#include <rdma/rdma_cma.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "verbs/event_channel.hpp"
#include "verbs/fork_guard.hpp"

namespace asio_rdma::verbs {

/// What `rdma_connect` and `rdma_accept` tell the peer.
struct HandshakeParameters {
  std::string private_data{};
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::uint8_t retry_count = 0;
  std::uint8_t rnr_retry_count = 0;
  /// Only for an id that has no queue pair of its own.
  std::uint32_t queue_pair_number = 0;
};

/// rdma_cm's counterpart of a socket. Destroying it rejects or disconnects the peer, as is due.
///
/// The kernel can then wait a minute for its messages to that peer, so a thread of the pool
/// destroys an id that has had one. Any other id is destroyed at once, which frees its port.
class CmId {
 public:
  explicit CmId(std::shared_ptr<EventChannel> channel, rdma_port_space port_space = RDMA_PS_TCP);
  /// Takes over the new id of a request.
  CmId(std::shared_ptr<EventChannel> channel, rdma_cm_id* id) noexcept;
  CmId(const CmId&) = delete;
  CmId& operator=(const CmId&) = delete;
  ~CmId();

  [[nodiscard]] rdma_cm_id* get() const noexcept { return id_.get(); }

  /// Unique in the process. Events name this, not a pointer, so a late one finds nobody.
  [[nodiscard]] std::uint64_t serial() const noexcept { return serial_of(*id_); }
  static std::uint64_t serial_of(const rdma_cm_id& id) noexcept;

  /// Null until the address is resolved, or bound to one device.
  [[nodiscard]] ibv_context* device() const noexcept { return id_->verbs; }
  [[nodiscard]] std::uint8_t port_number() const noexcept { return id_->port_num; }
  /// The P_Key without its bit for full membership.
  [[nodiscard]] std::uint16_t partition() const noexcept;
  /// With the peer as its destination. Null on iWARP, and for a datagram look-up's request.
  [[nodiscard]] const ibv_sa_path_rec* path() const noexcept {
    return id_->route.num_paths > 0 && id_->verbs->device->transport_type == IBV_TRANSPORT_IB
               ? id_->route.path_rec
               : nullptr;
  }
  /// In bytes, as the client chose it. 0 on iWARP, which leaves that to TCP.
  [[nodiscard]] std::size_t path_mtu() const noexcept {
    return path() != nullptr ? std::size_t{128} << path()->mtu : 0;
  }
  [[nodiscard]] const sockaddr& local_address() const noexcept;
  [[nodiscard]] const sockaddr& remote_address() const noexcept;

  void set_type_of_service(std::uint8_t value);
  void set_ack_timeout(std::uint8_t exponent);

  /// Keeps an IPv6 wildcard from claiming the IPv4 port too.
  void set_one_family_only();

  void bind(const sockaddr& address);
  void listen(int backlog);
  void resolve_address(const sockaddr* source, const sockaddr& destination,
                       std::chrono::milliseconds timeout);
  void resolve_route(std::chrono::milliseconds timeout);

  /// On Soft-iWARP this blocks for the whole of a TCP connect.
  void connect(const HandshakeParameters& parameters);
  void accept(const HandshakeParameters& parameters);
  void reject(std::string_view private_data);

  /// Stands in for the handshake's last message, when data has overtaken it.
  void notify_established() noexcept;

  /// Moves the queue pair to the error state, and tells or answers the peer.
  void disconnect();

  /// Whether the client of this request has given up, which on InfiniBand and RoCE raises no event.
  [[nodiscard]] bool request_is_stale() const noexcept;

  void migrate(std::shared_ptr<EventChannel> channel);

  /// Makes librdmacm forget the queue pair, so that any thread can destroy it.
  void detach_queue_pair() noexcept;

 private:
  std::shared_ptr<EventChannel> channel_;
  std::unique_ptr<rdma_cm_id, DestroyWith<&RdmaCore::rdma_destroy_id>> id_;
  bool has_peer_ = false;
};

}  // namespace asio_rdma::verbs
