#include "engine/cm_events.hpp"

#include "engine/engine.hpp"

namespace asio_rdma::detail {
namespace {

// A flood of connect requests must not hold up established connections.
constexpr int events_per_poll = 64;
constexpr int polls_until_flood = 64;

}  // namespace

const std::shared_ptr<verbs::EventChannel>& CmEvents::channel() {
  if (!channel_) offer(std::make_shared<verbs::EventChannel>());
  return channel_;
}

void CmEvents::offer(std::shared_ptr<verbs::EventChannel> channel) {
  if (channel_) return;
  // Every handshake needs it, and a listener should not find that out at the descriptor limit.
  engine_.blocking_calls().open();
  watch_.emplace(engine_, channel->get()->fd, [this] { poll(); });
  channel_ = std::move(channel);
}

bool CmEvents::poll() {
  for (int count = 0; count < events_per_poll; ++count) {
    std::optional<verbs::CmEvent> event = next_event();
    if (!event) return false;
    const bool is_removal = event->type == RDMA_CM_EVENT_DEVICE_REMOVAL;
    const auto found = sinks_.find(event->serial);
    if (found != sinks_.end()) found->second->on_cm_event(std::move(*event));
    if (!is_removal) continue;
    failure_of([] {
      BlockingPool::instance().submit(BlockingPool::this_machine,
                                      &verbs::DeviceContext::forget_removed);
    });
  }
  return true;
}

void CmEvents::poll_until_empty() {
  for (int count = 0; count < polls_until_flood; ++count) {
    if (!poll()) return;
  }
}

std::optional<verbs::CmEvent> CmEvents::next_event() {
  try {
    return channel_ ? channel_->next_event() : std::nullopt;
  } catch (const Failure& failure) {
    // Nobody on this channel would hear of anything again. Later objects get a new one.
    close();
    while (!sinks_.empty()) sinks_.extract(sinks_.begin()).mapped()->on_cm_failure(failure);
    return std::nullopt;
  }
}

void CmEvents::close() noexcept {
  watch_.reset();
  channel_.reset();
}

void open_cm_channel(Engine& engine) {
  const Lock held = engine.lock();
  if (engine.cm_events().has_channel()) return;
  auto channel = engine.without_lock([] { return std::make_shared<verbs::EventChannel>(); });
  engine.cm_events().offer(std::move(channel));
}

}  // namespace asio_rdma::detail
