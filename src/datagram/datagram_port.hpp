#pragma once

#include <asio_rdma/datagram_socket.hpp>
#include <memory>
#include <optional>

#include "datagram/address_handles.hpp"
#include "engine/engine.hpp"
#include "engine/tracer.hpp"
#include "transfer/outgoing_transfers.hpp"
#include "transfer/queues.hpp"

namespace asio_rdma::detail {

class DatagramState;

/// A socket's UD queue pair on one port of one device, in one partition.
class DatagramPort final : private CompletionSink {
 public:
  DatagramPort(DatagramState& socket, Tracer& tracer) noexcept : socket_(socket), tracer_(tracer) {}
  DatagramPort(const DatagramPort&) = delete;
  DatagramPort& operator=(const DatagramPort&) = delete;
  ~DatagramPort() { close(asio::error::operation_aborted); }

  /// Makes the queues where `model` is bound.
  void open(const verbs::CmId& model, const DatagramOptions& options);
  /// Its sends complete with `error`.
  void close(error_code error) noexcept;

  [[nodiscard]] const verbs::CmId& id() const noexcept { return *id_; }
  [[nodiscard]] bool serves(const verbs::CmId& other) const noexcept;
  [[nodiscard]] std::uint32_t queue_pair_number() const noexcept {
    return queues_->queue_pair()->get()->qp_num;
  }
  /// The scope of its peers' link-local addresses.
  [[nodiscard]] unsigned interface() const noexcept { return interface_; }
  [[nodiscard]] std::size_t mtu() const noexcept { return limits_.max_message_size; }
  [[nodiscard]] ReceivePool& pool() const noexcept { return *queues_->receives(); }
  [[nodiscard]] AddressHandles& address_handles() noexcept { return *address_handles_; }
  [[nodiscard]] bool has_sends_in_flight() const noexcept { return !queues_->sends().is_empty(); }

  /// Queues a send. Throws a `Failure`.
  void push(DatagramTransfer& operation, const PeerPath& peer);
  void cancel(Cancellation which) noexcept;
  void post_waiting();

 private:
  void on_completion(const ibv_wc& completion) override;
  void on_completions_lost(const Failure& failure) override;
  void on_address_handle(DatagramTransfer& operation, const std::optional<Failure>& failure);
  void fail_unaddressed(error_code error) noexcept;

  DatagramState& socket_;
  Tracer& tracer_;
  ConnectionLimits limits_;
  Statistics statistics_;
  std::shared_ptr<verbs::CmId> id_;
  std::shared_ptr<Domain> domain_;
  std::optional<OutgoingTransfers> transfers_;
  std::unique_ptr<Queues> queues_;
  /// Only on InfiniBand, where a queue pair has one P_Key.
  std::optional<std::uint16_t> partition_;
  unsigned interface_ = 0;
  std::optional<AddressHandles> address_handles_;
};

/// Throws `operation_not_supported` for a device without datagrams.
void require_datagrams(const verbs::DeviceContext& device);

}  // namespace asio_rdma::detail
