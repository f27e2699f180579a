#include "engine/completions.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "engine/engine.hpp"

namespace asio_rdma::detail {
namespace {

constexpr std::size_t poll_batch = 32;

// One below a power of two, since providers add an entry and then round up.
constexpr std::size_t first_queue_capacity = 1023;
constexpr std::size_t largest_shared_capacity = 32767;

}  // namespace

/// The completion channel of one device, and its queues.
struct Completions::Source {
  struct Queue {
    std::shared_ptr<verbs::CompletionQueue> queue;
    std::size_t room;
  };

  std::shared_ptr<verbs::CompletionChannel> channel;
  /// Empty once the source has broken down.
  std::optional<Watch> watch;
  std::vector<Queue> queues;
  std::size_t users = 0;
};

Completions::Completions(Engine& engine) noexcept : engine_(engine) {}

Completions::~Completions() = default;

Completions::Attachment Completions::attach(CompletionSink& sink,
                                            const verbs::DeviceContext::Pointer& device,
                                            std::size_t entries, SharedRoom* shared) {
  if (free_slots_.empty()) {
    if (slots_.size() == WorkId::max_slots) {
      throw Failure(error::device_limit, "this context has 1,048,576 queue pairs");
    }
    slots_.emplace_back();
    free_slots_.reserve(slots_.capacity());
    free_slots_.push_back(static_cast<std::uint32_t>(slots_.size() - 1));
  }
  try {
    Source& source = source_for(device);
    verbs::CompletionShare share = reserve(source, entries, shared);
    const std::uint32_t index = free_slots_.back();
    free_slots_.pop_back();
    Slot& slot = slots_[index];
    slot = {&sink, &source, &share.queue(), slot.generation};
    ++source.users;
    return {WorkId(index, slot.generation), std::move(share)};
  } catch (...) {
    remove_unused_sources();
    throw;
  }
}

void Completions::detach(WorkId id) noexcept {
  Slot& slot = slots_[id.slot()];
  --slot.source->users;
  slot = {.generation = (slot.generation + 1) % WorkId::max_generations};
  free_slots_.push_back(id.slot());
  remove_unused_sources();
}

Completions::Source& Completions::source_for(const verbs::DeviceContext::Pointer& device) {
  for (const auto& source : sources_) {
    if (source->watch && source->channel->device() == device) return *source;
  }
  Source& source = *sources_.emplace_back(std::make_unique<Source>());
  source.channel = std::make_shared<verbs::CompletionChannel>(device);
  source.watch.emplace(engine_, source.channel->get()->fd,
                       [this, &source] { on_readable(source); });
  return source;
}

verbs::CompletionShare Completions::reserve(Source& source, std::size_t entries,
                                            SharedRoom* shared) {
  const std::size_t shared_entries = shared != nullptr ? shared->entries : 0;
  for (std::size_t index = 0;; ++index) {
    if (index == source.queues.size()) add_queue(source, entries + shared_entries);
    Source::Queue& candidate = source.queues[index];
    const auto is_here = [&](const auto& share) { return &share.queue() == candidate.queue.get(); };
    const bool adds_shared =
        shared != nullptr && std::none_of(shared->shares.begin(), shared->shares.end(), is_here);
    const std::size_t needed = entries + (adds_shared ? shared_entries : 0);

    if (const std::size_t departed =
            candidate.room < needed ? candidate.queue->take_departed() : 0) {
      drain(source, *candidate.queue);
      candidate.room += departed;
    }
    if (!source.watch) throw Failure(error::adapter_failure, "the completion queue has failed");
    if (candidate.room < needed) continue;
    if (adds_shared) shared->shares.emplace_back(candidate.queue, shared_entries);
    candidate.room -= needed;
    return {candidate.queue, entries};
  }
}

// Not every device can resize a queue, so add a larger one.
void Completions::add_queue(Source& source, std::size_t least_capacity) {
  const auto device_limit =
      static_cast<std::size_t>(source.channel->device()->attributes().max_cqe);
  const std::size_t grown =
      source.queues.empty() ? first_queue_capacity : 4 * source.queues.back().queue->capacity() + 3;
  const std::size_t capacity =
      std::max(least_capacity, std::min({grown, largest_shared_capacity, device_limit}));
  auto queue = std::make_shared<verbs::CompletionQueue>(source.channel, capacity);
  queue->arm();
  source.queues.push_back({std::move(queue), capacity});
}

// An unused device must be let go of, or its removal would wait for this context's end.
void Completions::remove_unused_sources() noexcept {
  std::erase_if(sources_, [](const auto& source) { return source->users == 0; });
}

void Completions::poll(WorkId id) {
  const Slot& slot = slots_[id.slot()];
  drain(*slot.source, *slot.queue);
}

bool Completions::poll_all() {
  bool found = false;
  for (const auto& source : sources_) {
    for (const Source::Queue& entry : source->queues) found |= drain(*source, *entry.queue);
  }
  return found;
}

bool Completions::poll_unarmed() {
  bool found = false;
  if (!unarmed_) return found;
  for (const auto& source : sources_) {
    for (const Source::Queue& entry : source->queues) {
      if (!entry.queue->is_armed()) found |= drain(*source, *entry.queue);
    }
  }
  return found;
}

// Arm first. An entry that comes from then on raises an event, and the drain finds all others.
bool Completions::arm_all() {
  bool found = false;
  for (const auto& source : sources_) {
    for (const Source::Queue& entry : source->queues) {
      if (entry.queue->is_armed()) continue;
      arm(*source, *entry.queue);
      found |= drain(*source, *entry.queue);
    }
  }
  unarmed_ = false;
  return found;
}

std::size_t Completions::queue_count() const noexcept {
  std::size_t count = 0;
  for (const auto& source : sources_) count += source->queues.size();
  return count;
}

void Completions::on_readable(Source& source) {
  verbs::CompletionQueue* queue = nullptr;
  try {
    queue = source.channel->next_event();
  } catch (const Failure& failure) {
    break_down(source, failure);
  }
  if (queue == nullptr) return;
  unarmed_ = true;
  engine_.spinner().wake();
  drain(source, *queue);
}

void Completions::arm(Source& source, verbs::CompletionQueue& queue) {
  try {
    if (source.watch) queue.arm();
  } catch (const Failure& failure) {
    break_down(source, failure);
  }
}

// This ends, because sinks post no sends during a poll, and receives only for waiting operations
// and in place of those that an ended queue pair took.
bool Completions::drain(Source& source, verbs::CompletionQueue& queue) {
  if (!source.watch) return false;
  std::array<ibv_wc, poll_batch> entries;
  bool found = false;
  try {
    for (std::size_t count = poll_batch; count == poll_batch;) {
      count = queue.poll(entries);
      found |= count != 0;
      for (const ibv_wc& entry : std::span(entries.data(), count)) {
        const WorkId id(entry.wr_id);
        const Slot& slot = slots_[id.slot()];
        if (slot.generation == id.generation()) slot.sink->on_completion(entry);
      }
    }
  } catch (const Failure& failure) {
    break_down(source, failure);
  }
  return found;
}

void Completions::break_down(Source& source, const Failure& failure) {
  // A removed device's descriptor stays readable, so waiting again would spin.
  source.watch.reset();
  for (const Slot& slot : slots_) {
    if (slot.source == &source) slot.sink->on_completions_lost(failure);
  }
}

void Completions::start_waiting() {
  for (const auto& source : sources_) {
    if (source->watch) source->watch->start_waiting();
  }
}

void Completions::stop_waiting() {
  for (const auto& source : sources_) {
    if (source->watch) source->watch->stop_waiting();
  }
}

}  // namespace asio_rdma::detail
