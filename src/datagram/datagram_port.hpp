#pragma once

#include <asio_rdma/datagram_socket.hpp>
#include <map>
#include <memory>
#include <optional>

#include "datagram/peer_path.hpp"
#include "engine/engine.hpp"
#include "engine/tracer.hpp"
#include "transfer/queues.hpp"
#include "transfer/transfer_queue.hpp"

namespace asio_rdma::detail {

class DatagramState;

/// A socket's UD queue pair on one port of one device.
class DatagramPort final : private CompletionSink {
 public:
  DatagramPort(DatagramState& socket, Tracer& tracer) noexcept : socket_(socket), tracer_(tracer) {}
  DatagramPort(const DatagramPort&) = delete;
  DatagramPort& operator=(const DatagramPort&) = delete;
  ~DatagramPort() { close(asio::error::operation_aborted); }

  /// Makes the queues on the port that has the address `local`.
  void open(const asio::ip::address& local, const DatagramOptions& options);
  /// Its sends complete with `error`.
  void close(error_code error) noexcept;

  [[nodiscard]] const verbs::CmId& id() const noexcept { return *id_; }
  [[nodiscard]] bool serves(const verbs::CmId& other) const noexcept {
    return id_->device() == other.device() && id_->port_number() == other.port_number();
  }
  [[nodiscard]] std::uint32_t queue_pair_number() const noexcept {
    return queues_->queue_pair()->get()->qp_num;
  }
  [[nodiscard]] std::size_t mtu() const noexcept { return limits_.max_message_size; }
  [[nodiscard]] ReceivePool& pool() const noexcept { return *queues_->receives(); }
  [[nodiscard]] TransferQueue& transfers() noexcept { return *transfers_; }
  [[nodiscard]] bool has_sends_in_flight() const noexcept { return !queues_->sends().is_empty(); }

  /// Tells the operation where to go. Throws a `Failure`.
  void address(DatagramTransfer& operation, const PeerPath& peer);
  void post_waiting();

 private:
  void on_completion(const ibv_wc& completion) override;
  void on_completions_lost(const Failure& failure) override;

  DatagramState& socket_;
  Tracer& tracer_;
  ConnectionLimits limits_;
  Statistics statistics_;
  std::shared_ptr<verbs::CmId> id_;
  std::shared_ptr<Domain> domain_;
  std::optional<TransferQueue> transfers_;
  std::unique_ptr<Queues> queues_;
  std::map<std::pair<Gid, std::uint16_t>, std::shared_ptr<ibv_ah>> address_handles_;
};

/// Throws `operation_not_supported` for a device without datagrams.
void require_datagrams(const verbs::DeviceContext& device);

}  // namespace asio_rdma::detail
