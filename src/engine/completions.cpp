#include "engine/completions.hpp"

#include <algorithm>

#include "engine/engine.hpp"

namespace asio_rdma::detail {

Completions::Attachment Completions::attach(CompletionSink& sink,
                                            const verbs::DeviceContext::Pointer& device,
                                            std::size_t entries, CompletionSource::Use use,
                                            SharedRoom* shared) {
  CompletionSource& source = source_for(device, use);
  try {
    verbs::CompletionShare share = source.reserve(entries, shared);
    const Polled entry{&source, &share.queue()};
    if (!source.is_movable() && std::count(polled_.begin(), polled_.end(), entry) == 0) {
      polled_.push_back(entry);
    }
    return {{&source, entry.queue, source.attach(sink)}, std::move(share)};
  } catch (...) {
    remove_if_unused(source);
    throw;
  }
}

void Completions::detach(const Slot& slot) noexcept {
  slot.source->detach(slot.id);
  remove_if_unused(*slot.source);
}

void Completions::move_to(Completions& other, const Slot& slot) {
  CompletionSource& source = *slot.source;
  source.unwatch();
  stop_polling(source);
  other.sources_.insert(sources_.extract(&source));
  other.watch(source);
  if (!slot.queue->is_armed()) source.arm(*slot.queue);
  slot.poll();
}

CompletionSource& Completions::source_for(const verbs::DeviceContext::Pointer& device,
                                          CompletionSource::Use use) {
  const bool is_shared = use == CompletionSource::Use::shared;
  for (CompletionSource* source : shared_sources_) {
    if (is_shared && !source->is_broken() && source->device() == device) return *source;
  }
  std::shared_ptr<CompletionSource> source = is_shared ? take_spare(device) : nullptr;
  if (!source) source = std::make_shared<CompletionSource>(device, use);
  sources_.emplace(source.get(), source);
  try {
    if (is_shared) shared_sources_.push_back(source.get());
    watch(*source);
    // All that a spare's queues hold is stale, so arming them needs no poll.
    source->for_each_queue([&](verbs::CompletionQueue& queue) {
      polled_.push_back({source.get(), &queue});
      if (!queue.is_armed()) source->arm(queue);
    });
  } catch (...) {
    remove_if_unused(*source);
    throw;
  }
  return *source;
}

std::shared_ptr<CompletionSource> Completions::take_spare(
    const verbs::DeviceContext::Pointer& device) {
  const auto entry = spare_sources_.extract(device.get());
  return entry ? entry.mapped().lock() : nullptr;
}

void Completions::watch(CompletionSource& source) {
  source.watch(engine_, [this, &source] { on_readable(source); });
}

void Completions::stop_polling(const CompletionSource& source) noexcept {
  std::erase_if(polled_, [&](const Polled& entry) { return entry.source == &source; });
}

void Completions::remove_if_unused(CompletionSource& source) noexcept {
  if (!source.is_unused()) return;
  stop_polling(source);
  source.unwatch();
  std::erase(shared_sources_, &source);
  const auto entry = sources_.extract(&source);
  if (source.is_movable() || source.is_broken()) return;
  failure_of([&] { spare_sources_[source.device().get()] = entry.mapped(); });
  engine_.spares().keep(entry.mapped());
}

bool Completions::poll_all() {
  bool found = false;
  for (const auto& [source, queue] : polled_) found |= source->drain(*queue);
  return found;
}

bool Completions::poll_unarmed() {
  bool found = false;
  if (!unarmed_) return found;
  for (const auto& [source, queue] : polled_) {
    if (!queue->is_armed()) found |= source->drain(*queue);
  }
  return found;
}

// Arm first. A completion that comes from then on raises an event, and the drain finds all others.
bool Completions::arm_all() {
  bool found = false;
  std::erase_if(polled_, [&](const Polled& entry) {
    if (!entry.queue->is_armed()) {
      entry.source->arm(*entry.queue);
      found |= entry.source->drain(*entry.queue);
    }
    return entry.source->is_movable();
  });
  unarmed_ = false;
  return found;
}

void Completions::on_readable(CompletionSource& source) {
  verbs::CompletionQueue* const queue = source.next_event();
  if (queue == nullptr) return;
  if (source.is_movable()) polled_.push_back({&source, queue});
  unarmed_ = true;
  engine_.spinner().wake();
  source.drain(*queue);
}

void Completions::close() {
  const Failure failure = verbs::aborted("the context was destroyed");
  for (const auto& [key, source] : sources_) source->break_down(failure);
}

}  // namespace asio_rdma::detail
