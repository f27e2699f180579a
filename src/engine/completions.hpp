#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "engine/completion_source.hpp"

namespace asio_rdma::detail {

/// A context's completion sources, and which of their queues are polled.
class Completions {
 public:
  /// Where one queue pair's completions come from, until it is detached.
  struct Slot {
    CompletionSource* source = nullptr;
    verbs::CompletionQueue* queue = nullptr;
    WorkId id;

    /// Hands out all that the queue holds.
    void poll() const { source->drain(*queue); }
  };

  struct Attachment {
    Slot slot;
    verbs::CompletionShare share;
  };

  explicit Completions(Engine& engine) noexcept : engine_(engine) {}

  /// Makes room for a queue pair that can have `entries` completions outstanding.
  Attachment attach(CompletionSink& sink, const verbs::DeviceContext::Pointer& device,
                    std::size_t entries, CompletionSource::Use use = CompletionSource::Use::shared,
                    SharedRoom* shared = nullptr);
  void detach(const Slot& slot) noexcept;

  /// Gives a movable source to another context, whose lock must be held too. After a `Failure`
  /// that context has the source all the same.
  void move_to(Completions& other, const Slot& slot);

  /// These tell whether there was a completion. After `arm_all`, the next one raises an event.
  bool poll_all();
  bool poll_unarmed();
  bool arm_all();
  [[nodiscard]] bool has_unarmed() const noexcept { return unarmed_; }
  [[nodiscard]] std::size_t queue_count() const noexcept { return polled_.size(); }

  /// Handshakes that another context runs may still be attached.
  void close();

 private:
  struct Polled {
    CompletionSource* source;
    verbs::CompletionQueue* queue;

    friend bool operator==(const Polled&, const Polled&) = default;
  };

  CompletionSource& source_for(const verbs::DeviceContext::Pointer& device,
                               CompletionSource::Use use);
  std::shared_ptr<CompletionSource> take_spare(const verbs::DeviceContext::Pointer& device);
  void watch(CompletionSource& source);
  void stop_polling(const CompletionSource& source) noexcept;
  void remove_if_unused(CompletionSource& source) noexcept;
  void on_readable(CompletionSource& source);

  Engine& engine_;
  std::unordered_map<const CompletionSource*, std::shared_ptr<CompletionSource>> sources_;
  std::vector<CompletionSource*> shared_sources_;
  /// Shared sources that have fallen unused, while `Spares` keeps them.
  std::unordered_map<const verbs::DeviceContext*, std::weak_ptr<CompletionSource>> spare_sources_;
  /// Every shared queue. A movable one only from an event until it is armed again, since a context
  /// may have thousands.
  std::vector<Polled> polled_;
  bool unarmed_ = false;
};

}  // namespace asio_rdma::detail
