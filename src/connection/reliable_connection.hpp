#pragma once

#include <asio_rdma/connection.hpp>
#include <memory>
#include <optional>

#include "connection/delivery_check.hpp"
#include "connection/ending.hpp"
#include "connection/established.hpp"
#include "connection/explanations.hpp"
#include "connection/path_evidence.hpp"
#include "connection/teardown_machine.hpp"
#include "transfer/liveness.hpp"

namespace asio_rdma::detail {

/// An established connection, to its end: it watches the peer, and tears the queues down in order.
/// It is a part of an `IoObject`. What moves on it is up to its `User`: `Connection`, or a
/// protocol.
class ReliableConnection final : private CompletionSink,
                                 private CmEventSink,
                                 private SendQueue::Owner {
 public:
  class User {
   public:
    /// These two come in the midst of a poll. They must not post, poll or close: they note what
    /// has happened, and request a visit.
    virtual void on_receive(const ibv_wc& completion) = 0;
    virtual void on_sends_retired() = 0;

    /// The queue pair is gone, and its last completions have been handed out.
    virtual void on_end(const Ending& ending) = 0;

    /// For explaining a failure: what an unretired work request was for, and what else is known.
    [[nodiscard]] virtual FailedWorkRequest describe(std::uint64_t /*number*/) const {
      return {.kind = OperationKind::other};
    }
    virtual void add_to(FailureContext& /*context*/) const {}
    /// False for a protocol whose flow control and keys leave the peer's adapter nothing to refuse.
    [[nodiscard]] virtual bool peer_may_refuse() const noexcept { return false; }

   protected:
    ~User() = default;
  };

  /// The user must have taken `established.memory`, and keep it for longer than this.
  ReliableConnection(IoObject& owner, User& user, const ConnectionInfo& info,
                     Established established);
  ReliableConnection(const ReliableConnection&) = delete;
  ReliableConnection& operator=(const ReliableConnection&) = delete;
  /// Needs no lock after `close` or `fail`.
  ~ReliableConnection();

  /// The user's calls begin here, with whatever came during the handshake.
  void start();

  [[nodiscard]] SendQueue& sends() const noexcept { return sends_; }
  [[nodiscard]] const std::shared_ptr<ReceivePool>& receives() const noexcept {
    return queues_->receives();
  }

  [[nodiscard]] bool shares_receives() const noexcept { return queues_->shares_receives(); }

  /// Zero ends the probes.
  void set_keepalive(Clock::duration keepalive);
  /// Brings about a completion for the unsignalled work requests.
  void signal_unsignalled();

  /// Hands out the completions that have come.
  void poll() const { queues_->poll(); }

  /// The owner calls this from its own `on_visit`. `is_idle`: it has nothing left to post.
  void on_visit(bool is_idle) {
    if (needs_visits_) attend(is_idle);
  }

  /// Ends the connection once all that the user posts has reached the peer's adapter.
  void disconnect();
  void cancel_disconnect();
  void fail(const Failure& failure);
  /// Aborts, and lets go of the device. After an earlier end the user hears of this one too.
  void close();

  /// Whether new transfers may begin.
  [[nodiscard]] bool is_open() const noexcept { return machine_.state() == State::open; }
  [[nodiscard]] const ConnectionLimits& limits() const noexcept { return limits_; }
  [[nodiscard]] const verbs::Behaviour& behaviour() const noexcept { return behaviour_; }
  /// Empty after `close` or the device's removal.
  [[nodiscard]] const std::shared_ptr<Domain>& domain() const noexcept { return domain_; }
  [[nodiscard]] Tracer& tracer() noexcept { return tracer_; }
  /// The first real failure, or how the peer left.
  [[nodiscard]] const std::optional<Failure>& failure() const noexcept { return failure_; }
  /// `delivery_unknown` if a disconnect has ended without proof, and otherwise `error`.
  [[nodiscard]] error_code unless_unproven(error_code error) const noexcept {
    return ended_unproven_ ? error::delivery_unknown : error;
  }
  [[nodiscard]] Connection::NativeHandle native_handle() const noexcept;

 private:
  using State = TeardownMachine::State;
  using Input = TeardownMachine::Input;

  void on_cm_event(verbs::CmEvent event) override;
  void on_cm_failure(const Failure& failure) override { fail(failure); }
  void on_completion(const ibv_wc& completion) override;
  void on_completions_lost(const Failure& failure) override;
  void on_post_failure(const Failure& failure) override { mark_failed(failure); }
  void on_post() override { watch_requests(); }
  void on_unusual_success(std::uint32_t index);
  void on_failed_completion(const ibv_wc& completion);
  void mark_failed(const std::optional<Failure>& post_failure);
  void attend(bool is_idle);
  void end_after_failure();

  [[nodiscard]] bool server_may_be_accepting() const noexcept {
    return began_during_accept_ && messages_received_ == 0;
  }
  void on_delivery(DeliveryCheck::Answer answer);
  void on_socket_result(TcpMonitor::Result result);
  void post_probe(bool as_read);
  void watch_requests();
  void check_liveness();
  void schedule_check(Clock::time_point now);
  [[nodiscard]] Liveness::Activity activity() const noexcept;
  [[nodiscard]] FailureContext failure_context() const;
  /// The same, with what it takes system calls to learn.
  [[nodiscard]] FailureContext investigate() const;

  void step(Input input);
  void look_for_earlier_failure();
  void drain_and_fail(bool peer_left);
  void report_end(Ending ending);
  void stop_queue_pair(bool keep_completions) noexcept;
  void destroy_id() noexcept;

  IoObject& owner_;
  User& user_;
  const ConnectionInfo& info_;
  const verbs::Behaviour behaviour_;
  const Role role_;
  const Clock::duration peer_rnr_delay_;
  ConnectionLimits limits_;
  PathEvidence evidence_;
  Tracer tracer_;
  TeardownMachine machine_;

  std::shared_ptr<Domain> domain_;
  std::shared_ptr<verbs::CmId> id_;
  std::unique_ptr<Queues> queues_;
  SendQueue& sends_;
  const bool peer_left_before_start_;
  const bool began_during_accept_;
  const Clock::time_point established_at_;

  Liveness liveness_;
  Deadline liveness_deadline_;
  DeliveryCheck delivery_;
  std::uint64_t messages_received_ = 0;

  std::optional<Failure> failure_;
  /// Why the adapter refused a post. It counts only if no completion or event explains more.
  std::optional<Failure> post_failure_;
  bool needs_visits_ = false;
  /// The adapter flushed the queue pair before anything else had gone wrong.
  bool flushed_unasked_ = false;
  bool is_disconnecting_ = false;
  bool ended_unproven_ = false;
};

}  // namespace asio_rdma::detail
