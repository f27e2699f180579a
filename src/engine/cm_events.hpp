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
  /// The channel has failed, so no further event will come.
  virtual void on_cm_failure(const verbs::Failure& failure) = 0;

 protected:
  ~CmEventSink() = default;
};

/// A context's rdma_cm event channel, and who gets the events of which id.
class CmEvents {
 public:
  explicit CmEvents(Engine& engine) noexcept : engine_(engine) {}

  /// Opens the channel at its first use. A process's first channel lists the devices, so whoever
  /// may be first makes one without the lock, and gives it to `offer`.
  const std::shared_ptr<verbs::EventChannel>& channel();
  void offer(std::shared_ptr<verbs::EventChannel> channel);
  [[nodiscard]] bool has_channel() const noexcept { return channel_ != nullptr; }

  /// Replaces the id's earlier sink, if it had one. A sink unsubscribes before it is destroyed.
  void subscribe(const verbs::CmId& id, CmEventSink& sink) { sinks_[id.serial()] = &sink; }
  void unsubscribe(const verbs::CmId& id) noexcept { sinks_.erase(id.serial()); }

  /// Hands out a few of the events that are waiting, and tells whether there may be more.
  bool poll();
  /// Stops only in a flood.
  void poll_until_empty();

  void close() noexcept;

 private:
  std::optional<verbs::CmEvent> next_event();

  Engine& engine_;
  std::shared_ptr<verbs::EventChannel> channel_;
  std::optional<Watch> watch_;
  std::unordered_map<std::uint64_t, CmEventSink*> sinks_;
};

/// Gives the engine its channel, for a synchronous call that does not hold the lock yet.
void open_cm_channel(Engine& engine);

}  // namespace asio_rdma::detail
