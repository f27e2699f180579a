#pragma once

#include <asio_rdma/datagram_socket.hpp>
#include <deque>
#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "cm/listening_ids.hpp"
#include "datagram/datagram_port.hpp"
#include "datagram/sidr.hpp"

namespace asio_rdma::detail {

/// What stands behind a `DatagramSocket`: ids that answer SIDR requests, and a queue pair on each
/// port that it has been reached through.
class DatagramState final : public IoObject, private CmEventSink {
 public:
  using ReceiveOperation = OperationWith<Datagram>;

  DatagramState(std::shared_ptr<Engine> engine, const DatagramOptions& options);

  /// Takes the lock. After a `Failure`, `close()` must follow.
  void bind(const Endpoint& local);

  // These three take the lock.
  void start_resolve(Sidr::Operation& operation, const Endpoint& remote);
  void start_send(DatagramTransfer& operation, const PeerPath* peer);
  void start_receive(ReceiveOperation& operation);

  void close();
  [[nodiscard]] bool is_open() const noexcept { return !stopped_; }
  /// Null if `peer` is not this socket's.
  [[nodiscard]] DatagramPort* port_of(const PeerPath* peer) const noexcept;
  [[nodiscard]] std::optional<Failure>& latest_failure() noexcept { return latest_failure_; }

  // These two need no lock.
  [[nodiscard]] const Endpoint& local_endpoint() const noexcept { return local_; }
  [[nodiscard]] std::size_t max_message_size() const noexcept { return max_message_size_; }

  // For its parts.

  /// Calls `then` once the id's device and its domain are open, so that `port_for` is quick.
  void with_device_of(const std::shared_ptr<verbs::CmId>& id, BlockingCall& call,
                      BlockingCall::Done then);
  /// Opens one if the id's port has none yet.
  DatagramPort& port_for(const verbs::CmId& id);
  void on_arrival(DatagramPort& port, const Arrival& arrival, const Origin& origin);
  void forget(const Operation& resolve);
  /// For a caller that is in the midst of a poll.
  void mark_failed(const Failure& failure);

  // For the engine.

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override;

 private:
  struct Unread {
    DatagramPort* port;
    Arrival arrival;
    Origin origin;
  };

  /// A GID and a LID.
  using Source = std::pair<Gid, std::uint16_t>;

  void on_cm_event(verbs::CmEvent event) override;
  void on_cm_failure(const Failure& failure) override { fail(failure); }
  void on_visit() override;
  void answer(verbs::CmId& request);
  bool is_from_this_machine(DatagramPort& port, const Arrival& arrival, const Origin& origin);
  void match();
  void stop(const Failure& for_pending, error_code for_later);

  DatagramOptions options_;
  Tracer tracer_;
  Endpoint local_;
  std::size_t max_message_size_ = 0;
  std::optional<ListeningIds> ids_;
  std::vector<std::unique_ptr<DatagramPort>> ports_;
  std::unordered_map<const Operation*, std::unique_ptr<Sidr>> sidrs_;
  /// Destroyed at the next visit.
  std::vector<std::unique_ptr<Sidr>> finished_sidrs_;
  /// For requests that wait for their device to be opened.
  std::list<BlockingCall> device_openings_;
  OperationQueue<ReceiveOperation> receives_;
  std::deque<Unread> unread_;
  /// On loopback, the latest verdict of each kind, since finding one is slow.
  std::optional<Source> own_source_;
  std::optional<Source> foreign_source_;
  std::optional<Failure> latest_failure_;
  error_code stopped_;
  /// Takes effect at the next visit.
  std::optional<Failure> pending_failure_;
};

}  // namespace asio_rdma::detail
