#pragma once

#include <rdma/rdma_cma.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "verbs/failure.hpp"
#include "verbs/fork_guard.hpp"

namespace asio_rdma::verbs {

class CmId;

/// A copy of an rdma_cm event. The original is acknowledged at once, since destroying an id waits
/// for every event that was not.
struct CmEvent {
  rdma_cm_event_type type = RDMA_CM_EVENT_ADDR_RESOLVED;
  /// A negative `errno` value, or on InfiniBand and RoCE a positive reason for a rejection.
  int status = 0;
  /// The id that it is for: for a request, the listener.
  std::uint64_t serial = 0;
  /// The new id of a request. Dropping it rejects the client.
  std::shared_ptr<CmId> request;
  std::string private_data;
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;

  // In place of those two, for the answer to a datagram look-up.
  ibv_ah_attr path{};
  std::uint32_t queue_pair_number = 0;
  std::uint32_t queue_key = 0;
};

std::string_view name_of(rdma_cm_event_type type) noexcept;

/// `error::no_device`, with the cause if the kernel has a device that this process cannot reach.
Failure no_usable_device(const std::string& figures, int system_number = 0);

class EventChannel : public std::enable_shared_from_this<EventChannel> {
 public:
  EventChannel();

  [[nodiscard]] rdma_event_channel* get() const noexcept { return channel_.get(); }
  [[nodiscard]] const SharedOrigin& origin() const noexcept { return origin_; }

  /// Never waits.
  std::optional<CmEvent> next_event();

  /// Whether the latest DEVICE_REMOVAL was for `device`. Any thread may ask.
  [[nodiscard]] bool has_seen_removal_of(const ibv_context* device) const noexcept {
    return device != nullptr && removed_device_ == device;
  }

  /// Fetching an event can modify the queue pair of its id. While this is held, none is fetched.
  [[nodiscard]] std::unique_lock<std::mutex> pause() { return std::unique_lock(fetching_); }

 private:
  std::unique_ptr<rdma_event_channel, DestroyWith<&RdmaCore::rdma_destroy_event_channel>> channel_;
  SharedOrigin origin_{"rdma_create_event_channel"};
  std::mutex fetching_;
  std::atomic<const ibv_context*> removed_device_{nullptr};
};

}  // namespace asio_rdma::verbs
