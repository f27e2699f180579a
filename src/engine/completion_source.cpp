#include "engine/completion_source.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "engine/engine.hpp"

namespace asio_rdma::detail {
namespace {

constexpr std::size_t poll_batch = 32;

// One below a power of two, since providers add an entry and then round up.
constexpr std::size_t first_queue_capacity = 1023;
constexpr std::size_t largest_shared_capacity = 32767;

}  // namespace

CompletionSource::CompletionSource(const verbs::DeviceContext::Pointer& device, Use use)
    : channel_(std::make_shared<verbs::CompletionChannel>(device)), use_(use) {}

void CompletionSource::watch(Engine& engine, std::function<void()> on_readable) {
  if (!broken_) watch_.emplace(engine, channel_->get()->fd, std::move(on_readable));
}

verbs::CompletionShare CompletionSource::reserve(std::size_t entries, SharedRoom* shared) {
  const std::size_t shared_entries = shared != nullptr ? shared->entries : 0;
  for (std::size_t index = 0;; ++index) {
    if (index == queues_.size()) add_queue(entries + shared_entries);
    Queue& candidate = queues_[index];
    const auto is_here = [&](const auto& share) { return &share.queue() == candidate.queue.get(); };
    const bool adds_shared =
        shared != nullptr && std::none_of(shared->shares.begin(), shared->shares.end(), is_here);
    const std::size_t needed = entries + (adds_shared ? shared_entries : 0);

    if (const std::size_t departed =
            candidate.room < needed ? candidate.queue->take_departed() : 0) {
      drain(*candidate.queue);
      candidate.room += departed;
    }
    if (broken_) throw Failure(error::adapter_failure, "the completion queue has failed");
    if (candidate.room < needed) continue;
    if (adds_shared) shared->shares.emplace_back(candidate.queue, shared_entries);
    candidate.room -= needed;
    return {candidate.queue, entries};
  }
}

// Not every device can resize a queue, so add a larger one.
void CompletionSource::add_queue(std::size_t least_capacity) {
  const auto device_limit = static_cast<std::size_t>(device()->attributes().max_cqe);
  const std::size_t grown =
      queues_.empty() ? first_queue_capacity : 4 * queues_.back().queue->capacity() + 3;
  std::size_t wish = is_movable() ? 0 : std::min({grown, largest_shared_capacity, device_limit});
  // An adapter's queue is pinned, so its unused part must be no large share of the limit.
  if (wish != 0 && !device()->behaviour().is_emulated) {
    const std::size_t share =
        verbs::pin_budget::limit() / 32 / verbs::CompletionQueue::bytes_per_entry;
    wish = std::min(wish, std::bit_floor(share + 1) - 1);
  }
  const std::size_t capacity = std::max(least_capacity, wish);
  queues_.push_back({std::make_shared<verbs::CompletionQueue>(channel_, capacity), capacity});
}

WorkId CompletionSource::attach(CompletionSink& sink) {
  if (free_slots_.empty()) {
    if (slots_.size() == WorkId::max_slots) {
      throw Failure(error::device_limit, "this context has 1,048,576 queue pairs on one device");
    }
    // So that `detach` never allocates.
    if (free_slots_.capacity() <= slots_.size()) free_slots_.reserve(2 * slots_.size() + 1);
    slots_.emplace_back();
    free_slots_.push_back(static_cast<std::uint32_t>(slots_.size() - 1));
  }
  const std::uint32_t index = free_slots_.back();
  free_slots_.pop_back();
  slots_[index].sink = &sink;
  return {index, slots_[index].generation};
}

void CompletionSource::detach(WorkId id) noexcept {
  Slot& slot = slots_[id.slot()];
  slot = {.generation = (slot.generation + 1) % WorkId::max_generations};
  free_slots_.push_back(id.slot());
}

verbs::CompletionQueue* CompletionSource::next_event() {
  try {
    return channel_->next_event();
  } catch (const Failure& failure) {
    break_down(failure);
    return nullptr;
  }
}

void CompletionSource::arm(verbs::CompletionQueue& queue) {
  try {
    if (!broken_) queue.arm();
  } catch (const Failure& failure) {
    break_down(failure);
  }
}

// It takes no more than the queue can hold, so a peer that keeps filling it cannot hold the lock.
bool CompletionSource::drain(verbs::CompletionQueue& queue) {
  if (broken_) return false;
  std::array<ibv_wc, poll_batch> entries;
  std::size_t total = 0;
  for (std::size_t count = poll_batch; count == poll_batch && total <= queue.capacity();) {
    try {
      count = queue.poll(entries);
    } catch (const Failure& failure) {
      break_down(failure);
      break;
    }
    if (count == 0) break;
    total += count;
    hand_out({entries.data(), count});
  }
  return total != 0;
}

void CompletionSource::hand_out(std::span<const ibv_wc> completions) {
  for (const ibv_wc& completion : completions) {
    const WorkId id(completion.wr_id);
    const Slot& slot = slots_[id.slot()];
    if (slot.generation != id.generation()) continue;
    try {
      slot.sink->on_completion(completion);
    } catch (...) {
      return go_on_after_exception(*slot.sink,
                                   {&completion + 1, completions.data() + completions.size()});
    }
  }
}

// The sink that threw has lost its completion. The others must still get theirs.
[[gnu::noinline]] void CompletionSource::go_on_after_exception(CompletionSink& sink,
                                                               std::span<const ibv_wc> rest) {
  try {
    sink.on_completions_lost(*failure_of([] { throw; }));
  } catch (...) {
    sink.on_completions_lost(verbs::explained([] {
      return Failure(asio::error::connection_aborted, "the trace callback threw an exception");
    }));
    hand_out(rest);
    throw;
  }
  hand_out(rest);
}

[[gnu::noinline]] void CompletionSource::break_down(const Failure& failure) {
  // A removed device's descriptor stays readable, so waiting again would spin.
  watch_.reset();
  broken_ = true;
  for (const Slot& slot : slots_) {
    if (slot.sink != nullptr) slot.sink->on_completions_lost(failure);
  }
}

}  // namespace asio_rdma::detail
