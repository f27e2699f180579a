#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/watch.hpp"
#include "engine/work_id.hpp"
#include "verbs/completion_queue.hpp"

namespace asio_rdma::detail {

/// Both calls come in the midst of a poll, so the sink must neither poll nor detach in them.
class CompletionSink {
 public:
  virtual void on_completion(const ibv_wc& completion) = 0;
  /// No further completion will come.
  virtual void on_completions_lost(const verbs::Failure& failure) = 0;

 protected:
  ~CompletionSink() = default;
};

/// A context's completion queues, which its queue pairs share, and who gets which entry.
///
/// Each device in use has one channel, and as many queues as it takes for none to overrun.
class Completions {
 public:
  struct Attachment {
    WorkId id;
    verbs::CompletionShare share;
  };

  /// The room that a shared receive queue needs in each completion queue of its queue pairs.
  struct SharedRoom {
    std::size_t entries = 0;
    std::vector<verbs::CompletionShare> shares{};
  };

  explicit Completions(Engine& engine) noexcept;
  Completions(const Completions&) = delete;
  Completions& operator=(const Completions&) = delete;
  ~Completions();

  /// Makes room for a queue pair that can have `entries` completions outstanding.
  Attachment attach(CompletionSink& sink, const verbs::DeviceContext::Pointer& device,
                    std::size_t entries, SharedRoom* shared = nullptr);

  /// Entries that come for `id` from now on are dropped.
  void detach(WorkId id) noexcept;

  /// Hands out all that the queue of `id` holds.
  void poll(WorkId id);
  /// These tell whether there was an entry. After `arm_all`, the next one raises an event.
  bool poll_all();
  bool poll_unarmed();
  bool arm_all();
  [[nodiscard]] bool has_unarmed() const noexcept { return unarmed_; }
  [[nodiscard]] std::size_t queue_count() const noexcept;

  void start_waiting();
  void stop_waiting();

 private:
  struct Source;

  struct Slot {
    CompletionSink* sink = nullptr;
    Source* source = nullptr;
    verbs::CompletionQueue* queue = nullptr;
    std::uint32_t generation = 0;
  };

  Source& source_for(const verbs::DeviceContext::Pointer& device);
  verbs::CompletionShare reserve(Source& source, std::size_t entries, SharedRoom* shared);
  static void add_queue(Source& source, std::size_t least_capacity);
  void remove_unused_sources() noexcept;
  void on_readable(Source& source);
  void arm(Source& source, verbs::CompletionQueue& queue);
  bool drain(Source& source, verbs::CompletionQueue& queue);
  void break_down(Source& source, const verbs::Failure& failure);

  Engine& engine_;
  std::vector<std::unique_ptr<Source>> sources_;
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_slots_;
  bool unarmed_ = false;
};

}  // namespace asio_rdma::detail
