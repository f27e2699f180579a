#pragma once

#include <asio_rdma/connection_limits.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/deadlines.hpp"
#include "transfer/send_queue.hpp"
#include "transfer/shared_receives.hpp"
#include "transfer/transfer_trace.hpp"

namespace asio_rdma::detail {

/// The one owner of a queue pair with its receive buffers and its room in a completion queue.
///
/// Making them is slow, so it goes in steps, in the order below. Those marked "no lock" may run on
/// the pool. The others need the lock of the engine that has the completion queue.
class Queues final : private CompletionSink {
 public:
  explicit Queues(const ConnectionLimits& wish) noexcept : limits_(wish) {}
  Queues(const Queues&) = delete;
  Queues& operator=(const Queues&) = delete;
  /// Needs no lock after `detach` or `stop`.
  ~Queues();

  /// Optional. Takes the receive buffers from the context's pool for `domain`.
  void share_receives(const std::shared_ptr<Engine>& engine, const std::shared_ptr<Domain>& domain);
  void reserve_completions(std::shared_ptr<Engine> engine,
                           const verbs::DeviceContext::Pointer& device,
                           CompletionSource::Use use = CompletionSource::Use::shared);
  /// No lock.
  void pin_receive_buffers(std::shared_ptr<Domain> domain);
  /// No lock. In its place, for a socket's protocol.
  void use_receive_buffers(std::shared_ptr<Domain> domain, const ReceiveBuffers& buffers);
  /// No lock. `id` is null without rdma_cm.
  void create_queue_pair(std::shared_ptr<verbs::CmId> id);
  /// No lock. The queue pair must have reached INIT.
  void post_receives();
  /// From now on completions are kept for `start`.
  void expect_completions();
  [[nodiscard]] std::vector<ibv_wc>& early_completions() noexcept { return early_completions_; }
  /// Optional. Runs `call` once, `delay` after the next completion that is kept, unless `start`
  /// comes first. An empty `call` withdraws the earlier one.
  void after_next_completion(Clock::duration delay, std::function<void()> call) noexcept;
  /// Optional, for a movable completion queue. Needs both locks.
  void move_to(std::shared_ptr<Engine> engine);
  /// The sink to give to `start`. If transfers are traced, `tracer` hears of them until `stop`.
  CompletionSink& traced(CompletionSink& sink, Tracer& tracer);
  /// `sink` gets the completions that were kept, and all later ones.
  void start(CompletionSink& sink, std::function<void(const Failure&)> on_post_failure);

  /// Hands out the completions that have come.
  void poll() const {
    if (slot_) slot_->poll();
  }

  /// Destroys the queue pair, and then tells the sink of its last completions, if it wants them.
  /// If that may wait for a `peer`, the pool does it. The adapter must then have stopped by itself.
  void stop(bool keep_completions, const std::string& peer = {}) noexcept;
  /// Lets go of the engine alone, for when destroying the queue pair may block.
  void detach() noexcept;
  /// After `stop`. Messages that the program holds keep their buffers.
  void drop_receives() noexcept { receives_.reset(); }

  [[nodiscard]] const ConnectionLimits& limits() const noexcept { return limits_; }
  [[nodiscard]] const std::shared_ptr<Engine>& engine() const noexcept { return engine_; }
  [[nodiscard]] bool is_movable() const noexcept { return slot_ && slot_->source->is_movable(); }
  [[nodiscard]] bool shares_receives() const noexcept { return shares_receives_; }
  /// Null after `stop`.
  [[nodiscard]] verbs::QueuePair* queue_pair() const noexcept { return queue_pair_.get(); }
  [[nodiscard]] const std::shared_ptr<ReceivePool>& receives() const noexcept { return receives_; }
  /// Its counters stay readable after `stop`.
  [[nodiscard]] SendQueue& sends() noexcept { return *sends_; }

 private:
  void on_completion(const ibv_wc& completion) override;
  void on_completions_lost(const Failure& failure) override { early_failure_ = failure; }
  void leave_shared_receives() noexcept;

  // What the steps without a lock use. The queue pair ends before its buffers.
  ConnectionLimits limits_;
  bool shares_receives_ = false;
  verbs::QueuePair::Operations operations_ = verbs::QueuePair::Operations::any;
  WorkId work_id_;
  std::optional<verbs::CompletionShare> share_;
  std::shared_ptr<Domain> domain_;
  std::shared_ptr<verbs::SharedReceiveQueue> shared_queue_;
  std::shared_ptr<ReceivePool> receives_;
  std::unique_ptr<verbs::QueuePair> queue_pair_;
  std::optional<SendQueue> sends_;

  // What the engine's lock guards.
  std::shared_ptr<Engine> engine_;
  std::optional<Completions::Slot> slot_;
  std::shared_ptr<SharedReceives> shared_receives_;
  /// The queue pair's number, while it is a member of `shared_receives_`.
  std::optional<std::uint32_t> member_;
  std::vector<ibv_wc> early_completions_;
  std::optional<Failure> early_failure_;
  std::function<void()> after_completion_;
  Clock::duration delay_after_completion_{};
  Deadline after_completion_due_{[this] { std::exchange(after_completion_, nullptr)(); }};
  std::unique_ptr<TransferTrace> transfer_trace_;
};

}  // namespace asio_rdma::detail
