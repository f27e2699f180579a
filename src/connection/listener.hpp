#pragma once

#include <asio_rdma/acceptor.hpp>
#include <deque>
#include <memory>

#include "cm/listening_ids.hpp"
#include "connection/handshake.hpp"

namespace asio_rdma::detail {

/// What stands behind an `Acceptor`: a listening id, and the pairing of clients with operations.
class Listener final : public IoObject, public CmEventSink {
 public:
  using RequestOperation = OperationWith<ConnectRequest>;

  Listener(const IoExecutor& io, const ConnectionOptions& options);

  void listen(const Endpoint& endpoint);
  void use_layer(Layer layer) { layer_ = std::move(layer); }

  /// Both take the lock.
  void start_accept(ConnectOperation& operation, const IoExecutor& serving);
  void start_next_request(RequestOperation& operation);

  void close() { stop(asio::error::operation_aborted, asio::error::bad_descriptor); }
  [[nodiscard]] rdma_cm_id* native_handle() const noexcept {
    return ids_.empty() ? nullptr : ids_.front()->get();
  }
  /// Needs no lock.
  [[nodiscard]] const Endpoint& local_endpoint() const noexcept { return local_; }

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override { stop(failure.code(), failure.code()); }
  void on_cm_event(verbs::CmEvent event) override;

 private:
  using Handshakes = std::deque<std::shared_ptr<Handshake>>;

  struct Accept {
    ConnectOperation* operation;
    IoExecutor io;
    std::shared_ptr<Engine> engine;
  };

  void on_request(verbs::CmEvent event);
  void on_outcome(Handshake& handshake);
  void match();
  void hand_out_requests();
  void hand_out_connections();
  void begin_handshakes();
  void lose_patience();
  void drop_unclaimed();
  void stop(error_code for_pending, error_code for_later);

  IoExecutor io_;
  ConnectionOptions options_;
  Layer layer_;
  Tracer tracer_;
  /// Empty once stopped.
  ListeningIds ids_;
  Endpoint local_;
  error_code stopped_;

  OperationQueue<RequestOperation> request_operations_;
  std::deque<Accept> accepts_;

  Handshakes waiting_;
  Handshakes under_way_;
  /// Established, or failed through our own fault, and not yet handed out.
  Handshakes finished_;

  /// Runs while every accept has a handshake and more clients wait.
  Deadline patience_;
  std::size_t handshakes_ahead_ = 0;
  bool serves_other_contexts_ = false;
  /// Runs while a connection waits that no pending accept can take.
  Deadline unclaimed_;
};

}  // namespace asio_rdma::detail
