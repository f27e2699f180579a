#pragma once

#include <asio_rdma/connection.hpp>
#include <memory>
#include <optional>

#include "connection/reliable_connection.hpp"
#include "transfer/outgoing_transfers.hpp"
#include "transfer/receive_matcher.hpp"

namespace asio_rdma::detail {

/// What stands behind a `Connection`: the program's operations on a `ReliableConnection`.
class ConnectionState final : public IoObject, private ReliableConnection::User {
 public:
  /// Makes `handle` the outcome of a handshake, and gives its error. After a failure the handle is
  /// closed, and can only tell why.
  static error_code adopt(Connection& handle, SetupResult result);

  ConnectionState(std::shared_ptr<Engine> engine, ConnectionInfo info);

  // These take the lock.
  void start_transfer(Transfer& operation);
  void start_receive(Operation& operation);
  void start_disconnect(Operation& operation);
  void start_wait_disconnect(Operation& operation);
  std::optional<Message> try_receive();

  // These two never change, and so need no lock.
  [[nodiscard]] const ConnectionInfo& info() const noexcept { return info_; }
  [[nodiscard]] ConnectionLimits limits() const noexcept;

  void close();
  [[nodiscard]] bool is_open() const noexcept;
  [[nodiscard]] std::shared_ptr<Domain> domain() const noexcept;
  [[nodiscard]] Statistics statistics() const noexcept;
  [[nodiscard]] std::string diagnostic() const;
  [[nodiscard]] Connection::NativeHandle native_handle() const noexcept;

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override;

 private:
  void start(Established established);
  void on_visit() override;
  void post_waiting();
  void refuse(Operation& operation);

  void on_receive(const ibv_wc& completion) override;
  void on_sends_retired() override;
  void on_end(const Ending& ending) override;
  [[nodiscard]] FailedWorkRequest describe(std::uint64_t number) const override;
  void add_to(FailureContext& context) const override;
  [[nodiscard]] bool peer_may_refuse() const noexcept override { return true; }

  const ConnectionInfo info_;
  Statistics statistics_;
  /// Why the latest operation that failed by itself did, or why there never was a connection.
  std::optional<Failure> latest_failure_;

  std::optional<ReliableConnection> connection_;
  /// Empty unless the connection is up.
  std::optional<OutgoingTransfers> transfers_;
  ReceiveMatcher receives_;
  OperationQueue<> disconnects_;
  OperationQueue<> end_waits_;

  /// Valid while `transfers_` is empty.
  Ending ending_;
};

}  // namespace asio_rdma::detail
