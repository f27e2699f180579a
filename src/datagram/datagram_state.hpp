#pragma once

#include <asio_rdma/datagram_socket.hpp>
#include <deque>
#include <memory>
#include <vector>

#include "cm/listening_ids.hpp"
#include "datagram/lane.hpp"
#include "datagram/look_up.hpp"

namespace asio_rdma::detail {

/// What stands behind a `DatagramSocket`: ids that answer look-ups, and a lane for each port that
/// it has been reached through.
class DatagramState final : public IoObject, public CmEventSink {
 public:
  using ReceiveOperation = OperationWith<Datagram>;

  DatagramState(std::shared_ptr<Engine> engine, const DatagramOptions& options);

  /// After a `Failure`, `close()` must follow.
  void bind(const Endpoint& local);

  // These three take the lock.
  void start_resolve(LookUp::Operation& operation, const Endpoint& remote);
  void start_send(DatagramTransfer& operation, const PeerPath* peer);
  void start_receive(ReceiveOperation& operation);

  void close();
  [[nodiscard]] bool is_open() const noexcept { return !stopped_; }
  /// Null if `peer` is not this socket's.
  [[nodiscard]] Lane* lane_of(const PeerPath* peer) const noexcept;
  [[nodiscard]] std::optional<Failure>& latest_failure() noexcept { return latest_failure_; }

  // These two need no lock.
  [[nodiscard]] const Endpoint& local_endpoint() const noexcept { return local_; }
  [[nodiscard]] std::size_t max_message_size() const noexcept { return max_message_size_; }

  // For its lanes and look-ups.

  /// Opens one if the id's port has none yet.
  Lane& lane_for(const verbs::CmId& id);
  void on_arrival(Lane& lane, const Arrival& arrival, const Origin& origin);
  void forget(const LookUp& look_up) noexcept;
  /// For a caller that is in the midst of a poll.
  void fail_soon(const Failure& failure);

  // For the engine.

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override;
  void on_cm_event(verbs::CmEvent event) override;

 private:
  struct Unread {
    Lane* lane;
    Arrival arrival;
    Origin origin;
  };

  void catch_up() override;
  void answer(verbs::CmId& request);
  void match();
  void stop(const Failure& for_pending, error_code for_later);

  DatagramOptions options_;
  Tracer tracer_;
  Endpoint local_;
  std::size_t max_message_size_ = 0;
  ListeningIds ids_;
  std::vector<std::unique_ptr<Lane>> lanes_;
  std::vector<std::shared_ptr<LookUp>> look_ups_;
  OperationQueue<ReceiveOperation> receives_;
  std::deque<Unread> unread_;
  std::optional<Failure> latest_failure_;
  error_code stopped_;
  bool failing_ = false;
};

}  // namespace asio_rdma::detail
