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
                                            std::size_t entries) {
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
    verbs::CompletionShare share = reserve(source, entries);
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

verbs::CompletionShare Completions::reserve(Source& source, std::size_t entries) {
  for (auto& [queue, room] : source.queues) {
    if (const std::size_t departed = room < entries ? queue->take_departed() : 0) {
      drain(source, *queue);
      room += departed;
    }
    if (!source.watch) throw Failure(error::adapter_failure, "the completion queue has failed");
    if (room >= entries) {
      room -= entries;
      return {queue, entries};
    }
  }

  // Not every device can resize a queue, so add a larger one.
  const auto device_limit =
      static_cast<std::size_t>(source.channel->device()->attributes().max_cqe);
  const std::size_t grown =
      source.queues.empty() ? first_queue_capacity : 4 * source.queues.back().queue->capacity() + 3;
  const std::size_t capacity =
      std::max(entries, std::min({grown, largest_shared_capacity, device_limit}));
  auto queue = std::make_shared<verbs::CompletionQueue>(source.channel, capacity);
  queue->arm();
  source.queues.push_back({queue, capacity - entries});
  return {std::move(queue), entries};
}

// An unused device must be let go of, or its removal would wait for this context's end.
void Completions::remove_unused_sources() noexcept {
  std::erase_if(sources_, [](const auto& source) { return source->users == 0; });
}

void Completions::poll(WorkId id) {
  const Slot& slot = slots_[id.slot()];
  drain(*slot.source, *slot.queue);
}

void Completions::poll_all() {
  for (const auto& source : sources_) {
    for (const Source::Queue& entry : source->queues) drain(*source, *entry.queue);
  }
}

void Completions::on_readable(Source& source) {
  try {
    verbs::CompletionQueue* queue = source.channel->next_event();
    if (queue == nullptr) return;
    // Arm first. An entry that comes from now on raises an event, and the drain finds all others.
    queue->arm();
    drain(source, *queue);
  } catch (const Failure& failure) {
    break_down(source, failure);
  }
}

// This ends, because sinks post no sends during a poll, and receives only for waiting operations.
void Completions::drain(Source& source, verbs::CompletionQueue& queue) {
  if (!source.watch) return;
  std::array<ibv_wc, poll_batch> entries;
  try {
    for (std::size_t count = poll_batch; count == poll_batch;) {
      count = queue.poll(entries);
      for (const ibv_wc& entry : std::span(entries.data(), count)) {
        const WorkId id(entry.wr_id);
        const Slot& slot = slots_[id.slot()];
        if (slot.generation == id.generation()) slot.sink->on_completion(entry);
      }
    }
  } catch (const Failure& failure) {
    break_down(source, failure);
  }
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
