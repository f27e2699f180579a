#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/watch.hpp"
#include "engine/work_id.hpp"
#include "verbs/completion_queue.hpp"

namespace asio_rdma::detail {

/// Both calls come in the midst of a poll, so the sink must neither poll nor detach in them.
class CompletionSink {
 public:
  virtual void on_completion(const ibv_wc& completion) = 0;
  /// A completion is lost, and further ones may be.
  virtual void on_completions_lost(const verbs::Failure& failure) = 0;

 protected:
  ~CompletionSink() = default;
};

/// The room that a shared receive queue needs in each completion queue of its queue pairs.
struct SharedRoom {
  std::size_t entries = 0;
  std::vector<verbs::CompletionShare> shares{};
};

/// One completion channel, as many completion queues on it as it takes for none to overrun, and
/// which sink gets which work completion.
class CompletionSource {
 public:
  /// A `shared` source serves all of a context's queue pairs on one device. A `movable` one serves
  /// a single queue pair, and so can follow it to another context.
  enum class Use : bool { shared, movable };

  CompletionSource(const verbs::DeviceContext::Pointer& device, Use use);

  void watch(Engine& engine, std::function<void()> on_readable);
  void unwatch() noexcept { watch_.reset(); }

  /// Finds room for a queue pair that can have `entries` completions outstanding.
  verbs::CompletionShare reserve(std::size_t entries, SharedRoom* shared);

  template <class Call>
  void for_each_queue(Call call) {
    for (const Queue& each : queues_) call(*each.queue);
  }

  WorkId attach(CompletionSink& sink);
  void redirect(WorkId id, CompletionSink& sink) noexcept { slots_[id.slot()].sink = &sink; }
  /// Completions that come for `id` from now on are dropped.
  void detach(WorkId id) noexcept;

  /// The queue that has raised an event, if any. It is no longer armed.
  verbs::CompletionQueue* next_event();
  void arm(verbs::CompletionQueue& queue);
  /// Hands out all that `queue` holds, and tells whether there was anything.
  bool drain(verbs::CompletionQueue& queue);
  void break_down(const verbs::Failure& failure);

  [[nodiscard]] bool is_movable() const noexcept { return use_ == Use::movable; }
  [[nodiscard]] bool is_unused() const noexcept { return free_slots_.size() == slots_.size(); }
  [[nodiscard]] bool is_broken() const noexcept { return broken_; }
  [[nodiscard]] const verbs::DeviceContext::Pointer& device() const noexcept {
    return channel_->device();
  }

 private:
  struct Queue {
    std::shared_ptr<verbs::CompletionQueue> queue;
    std::size_t room;
  };
  struct Slot {
    CompletionSink* sink = nullptr;
    std::uint32_t generation = 0;
  };

  void add_queue(std::size_t least_capacity);
  void hand_out(std::span<const ibv_wc> completions);
  /// Only within a `catch` block.
  void go_on_after_exception(CompletionSink& sink, std::span<const ibv_wc> rest);

  std::shared_ptr<verbs::CompletionChannel> channel_;
  std::optional<Watch> watch_;
  std::vector<Queue> queues_;
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_slots_;
  Use use_;
  bool broken_ = false;
};

}  // namespace asio_rdma::detail
