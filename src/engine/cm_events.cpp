#include "engine/cm_events.hpp"

#include "engine/engine.hpp"

namespace asio_rdma::detail {
namespace {

// A flood of requests must not hold up established connections.
constexpr int events_per_poll = 64;

}  // namespace

const std::shared_ptr<verbs::EventChannel>& CmEvents::channel() {
  if (!channel_) {
    auto opened = std::make_shared<verbs::EventChannel>();
    watch_.emplace(engine_, opened->get()->fd, [this] { poll(); });
    channel_ = std::move(opened);
  }
  return channel_;
}

void CmEvents::subscribe(const verbs::CmId& id, std::weak_ptr<CmEventSink> sink) {
  sinks_[id.serial()] = std::move(sink);
}

void CmEvents::unsubscribe(const verbs::CmId& id) noexcept { sinks_.erase(id.serial()); }

void CmEvents::poll() {
  for (int count = 0; count < events_per_poll; ++count) {
    std::optional<verbs::CmEvent> event = next_event();
    if (!event) return;
    if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL) verbs::DeviceContext::forget_removed();
    const auto found = sinks_.find(event->serial);
    if (found == sinks_.end()) continue;
    if (const auto sink = found->second.lock()) sink->on_cm_event(std::move(*event));
  }
}

std::optional<verbs::CmEvent> CmEvents::next_event() {
  try {
    return channel_ ? channel_->next_event() : std::nullopt;
  } catch (const Failure& failure) {
    // Nobody on this channel would hear of anything again. Later objects get a new one.
    engine_.fail_all(failure);
    close();
    return std::nullopt;
  }
}

void CmEvents::close() noexcept {
  watch_.reset();
  channel_.reset();
}

}  // namespace asio_rdma::detail
