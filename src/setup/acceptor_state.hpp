#pragma once

#include <asio_rdma/acceptor.hpp>
#include <memory>
#include <optional>

#include "setup/accept_queue.hpp"

namespace asio_rdma::detail {

/// What stands behind an acceptor: a `Listener`, and the operations that wait for its clients.
class AcceptorState final : public IoObject {
 public:
  using RequestOperation = OperationWith<ConnectRequest>;

  /// Binds and listens, or throws a `Failure`. Takes the lock.
  static std::shared_ptr<AcceptorState> listen(const IoExecutor& io, const Endpoint& local,
                                               const SetupPlan& plan);

  AcceptorState(std::shared_ptr<Engine> engine, const ConnectionOptions& options);

  // These two take the lock.
  void start_accept(Operation& operation, std::shared_ptr<Engine> wanted, AcceptQueue::Adopt adopt);
  void start_next_request(RequestOperation& operation);

  void close() { stop(asio::error::operation_aborted, asio::error::bad_descriptor); }
  [[nodiscard]] rdma_cm_id* native_handle() const noexcept {
    return listener_ ? listener_->native_handle() : nullptr;
  }
  /// It never changes, and so needs no lock.
  [[nodiscard]] const Endpoint& local_endpoint() const noexcept { return local_; }

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override;

 private:
  void catch_up() override;
  void hand_out_requests();
  void fail_pending(const Failure& failure);
  void stop(error_code for_pending, error_code for_later);

  ConnectionOptions options_;
  Endpoint local_;
  /// Empty once stopped.
  std::optional<Listener> listener_;
  error_code stopped_;
  AcceptQueue accepts_;
  OperationQueue<RequestOperation> request_operations_;
};

}  // namespace asio_rdma::detail
