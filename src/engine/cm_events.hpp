#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "engine/watch.hpp"
#include "verbs/cm_id.hpp"
#include "verbs/event_channel.hpp"

namespace asio_rdma::detail {

class CmEventSink {
 public:
  virtual void on_cm_event(verbs::CmEvent event) = 0;

 protected:
  ~CmEventSink() = default;
};

/// A context's rdma_cm event channel, and who gets the events of which id.
class CmEvents {
 public:
  explicit CmEvents(Engine& engine) noexcept : engine_(engine) {}

  /// Opens the channel at its first use.
  const std::shared_ptr<verbs::EventChannel>& channel();

  /// Replaces the id's earlier sink, if it had one.
  void subscribe(const verbs::CmId& id, std::weak_ptr<CmEventSink> sink);
  void unsubscribe(const verbs::CmId& id) noexcept;

  /// Hands out the events that are waiting, up to a limit.
  void poll();

  void start_waiting() {
    if (watch_) watch_->start_waiting();
  }
  void stop_waiting() {
    if (watch_) watch_->stop_waiting();
  }
  void close() noexcept;

 private:
  std::optional<verbs::CmEvent> next_event();

  Engine& engine_;
  std::shared_ptr<verbs::EventChannel> channel_;
  std::optional<Watch> watch_;
  std::unordered_map<std::uint64_t, std::weak_ptr<CmEventSink>> sinks_;
};

}  // namespace asio_rdma::detail
