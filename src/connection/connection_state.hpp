#pragma once

#include <asio_rdma/connection.hpp>
#include <memory>
#include <optional>

#include "cm/cm_failures.hpp"
#include "connection/explanations.hpp"
#include "connection/liveness.hpp"
#include "connection/socket_watch.hpp"
#include "connection/teardown_machine.hpp"
#include "engine/engine.hpp"
#include "engine/tracer.hpp"
#include "transfer/receive_queue.hpp"
#include "transfer/send_queue.hpp"
#include "transfer/shared_receives.hpp"

namespace asio_rdma::detail {

/// What is known of a connection once its handshake is over. It never changes afterwards, so
/// reading it needs no lock.
struct Description {
  Endpoint local;
  Endpoint remote;
  Device device;
  PrivateData peer_private_data;
};

/// What stands behind a `Connection`: its queue pair, from its creation during the handshake to its
/// end. The life cycle is in connection_life.cpp, and the traffic in connection_traffic.cpp.
class ConnectionState final : public IoObject, public CmEventSink, private CompletionSink {
 public:
  ConnectionState(std::shared_ptr<Engine> engine, const Tracer& tracer);

  /// A closed connection that can only tell why it was never made.
  static Connection make_failed(const IoExecutor& io, std::shared_ptr<Engine> engine,
                                Description description, const Failure& failure);
  Connection make_handle(const IoExecutor& io);

  // For the handshake, or the `DirectConnector`. After a `Failure`, `close()` must follow.

  /// `id` is null without rdma_cm.
  void create_queue_pair(std::shared_ptr<verbs::CmId> id, std::shared_ptr<Domain> domain,
                         const ConnectionOptions& options, bool is_server);
  /// A `Layer`'s, kept until it is taken or the connection is closed.
  void attach(std::shared_ptr<void> attachment) noexcept { attachment_ = std::move(attachment); }
  std::shared_ptr<void> take_attachment() noexcept { return std::move(attachment_); }
  /// The queue pair must have reached INIT.
  void post_receives();
  [[nodiscard]] Tracer& tracer() noexcept { return tracer_; }
  [[nodiscard]] const std::shared_ptr<verbs::QueuePair>& queue_pair() const noexcept {
    return queue_pair_;
  }
  /// While iWARP's connect or accept is pending, destroying the queue pair would block.
  void set_slow_to_destroy(bool slow) noexcept { slow_to_destroy_ = slow; }
  /// `reads_in_flight` is what the two ends agreed on. From now on the id's events come here.
  void establish(Description description, std::size_t reads_in_flight);

  // For the `Connection`. These take the lock.

  void start_transfer(Transfer& operation);
  void start_receive(Operation& operation);
  void start_disconnect(Operation& operation);
  void start_wait_disconnect(Operation& operation);
  std::optional<Message> try_receive();

  // For the `Connection`, with the lock.

  void close() { step(Input::close); }
  [[nodiscard]] bool is_open() const noexcept;
  [[nodiscard]] const Description& description() const noexcept { return description_; }
  [[nodiscard]] const ConnectionLimits& limits() const noexcept { return limits_; }
  [[nodiscard]] const std::shared_ptr<Domain>& domain() const noexcept { return domain_; }
  [[nodiscard]] Statistics statistics() const noexcept;
  [[nodiscard]] std::string diagnostic() const;
  [[nodiscard]] Connection::NativeHandle native_handle() const noexcept;

  // For the engine.

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override;
  void on_cm_event(verbs::CmEvent event) override;

 private:
  using State = TeardownMachine::State;
  using Input = TeardownMachine::Input;

  void on_completion(const ibv_wc& completion) override;
  void on_completions_lost(const Failure& failure) override { break_off(failure); }
  void catch_up() override;

  void turn_down(Transfer& operation);
  void on_early_message();
  void on_failed_completion(const ibv_wc& completion);
  void break_off(const std::optional<Failure>& refusal);
  void post_waiting();
  void on_drained();
  void on_socket_news(SocketWatch::News news);
  void post_probe(bool as_read);
  void watch_requests();
  void check_liveness();
  [[nodiscard]] Liveness::Activity activity() const noexcept;
  [[nodiscard]] Circumstances circumstances() const;

  void step(Input input);
  void hang_up();
  void collect(bool peer_left);
  void abort();
  void share_receives();
  void stop_queue_pair(bool keep_completions) noexcept;
  void destroy_queue_pair() noexcept;
  void release_id() noexcept;

  TeardownMachine machine_;
  Tracer tracer_;
  Description description_;
  ConnectionLimits limits_;
  Statistics statistics_;

  std::shared_ptr<Domain> domain_;
  std::shared_ptr<void> attachment_;
  std::shared_ptr<verbs::CmId> id_;
  std::shared_ptr<verbs::QueuePair> queue_pair_;
  std::optional<WorkId> work_id_;
  std::shared_ptr<SharedReceives> shared_receives_;
  std::optional<SendQueue> sends_;
  ReceiveQueue receives_;
  OperationQueue<> disconnects_;
  OperationQueue<> end_waits_;

  Liveness liveness_;
  Deadline liveness_deadline_;
  /// Only on Soft-iWARP.
  std::unique_ptr<SocketWatch> socket_watch_;
  Clock::duration send_timeout_{};
  Clock::duration keepalive_{};
  Clock::duration peer_rnr_delay_{};

  /// The first real failure, or how the peer left.
  std::optional<Failure> failure_;
  /// Why the latest operation that failed by itself did.
  std::optional<Failure> refusal_;
  /// What operations that begin after the end give.
  error_code transfer_error_ = asio::error::bad_descriptor;
  error_code disconnect_error_ = asio::error::bad_descriptor;
  error_code wait_error_ = asio::error::bad_descriptor;

  bool is_server_ = false;
  bool iwarp_ = false;
  bool established_ = false;
  bool can_read_ = false;
  bool slow_to_destroy_ = false;
  /// The queue pair is known to have failed, or to be ending. Nothing more is posted.
  bool broken_ = false;
  bool saw_failed_completion_ = false;
  bool left_first_ = false;
  /// The peer left before iWARP could confirm that all had arrived.
  bool perhaps_lost_ = false;
};

}  // namespace asio_rdma::detail
