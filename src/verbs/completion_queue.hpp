#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "verbs/device_context.hpp"
#include "verbs/failure.hpp"
#include "verbs/fork_guard.hpp"

namespace asio_rdma::verbs {

class CompletionQueue;

/// The descriptor through which armed completion queues announce a new entry.
class CompletionChannel {
 public:
  explicit CompletionChannel(DeviceContext::Pointer device);

  [[nodiscard]] ibv_comp_channel* get() const noexcept { return channel_.get(); }
  [[nodiscard]] const DeviceContext::Pointer& device() const noexcept { return device_; }
  /// The interrupt that its queues use.
  [[nodiscard]] int vector() const noexcept { return vector_; }

  /// The queue of the next event, or null if there is none. That queue is no longer armed.
  CompletionQueue* next_event();

 private:
  DeviceContext::Pointer device_;
  int vector_;
  std::unique_ptr<ibv_comp_channel, DestroyWith<&RdmaCore::ibv_destroy_comp_channel>> channel_;
};

class CompletionQueue {
 public:
  /// What mlx5 pins.
  static constexpr std::size_t bytes_per_entry = 64;

  /// A new queue is armed.
  CompletionQueue(std::shared_ptr<CompletionChannel> channel, std::size_t capacity);
  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;
  ~CompletionQueue();

  [[nodiscard]] ibv_cq* get() const noexcept { return cq_.get(); }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }

  /// Asks for one event at the next entry. Entries that are there already raise none.
  void arm() {
    check("ibv_req_notify_cq", ibv_req_notify_cq(get(), 0));
    armed_ = true;
  }
  [[nodiscard]] bool is_armed() const noexcept { return armed_; }

  /// Fills the start of `entries`, and tells how many.
  std::size_t poll(std::span<ibv_wc> entries) {
    refuse_in_forked_child();
    const int count = ibv_poll_cq(get(), static_cast<int>(entries.size()), entries.data());
    if (count == -EIO) fail_call("ibv_poll_cq", EIO);
    if (count < 0) throw Failure(error::adapter_failure, "ibv_poll_cq failed");
    return static_cast<std::size_t>(count);
  }

  /// Notes that a queue pair which could add `entries` is gone. Any thread may call it.
  void note_departure(std::size_t entries) noexcept { departed_ += entries; }
  /// The room that such queue pairs leave, once their last entries are polled.
  std::size_t take_departed() noexcept { return departed_.exchange(0); }

 private:
  friend CompletionChannel;
  void count_event() noexcept;
  void acknowledge_events() noexcept;

  std::shared_ptr<CompletionChannel> channel_;
  PinCharge charge_;
  std::unique_ptr<ibv_cq, DestroyWith<&RdmaCore::ibv_destroy_cq>> cq_;
  std::size_t capacity_;
  unsigned unacknowledged_events_ = 0;
  /// Until its event has been fetched.
  bool armed_ = false;
  std::atomic<std::size_t> departed_{0};
};

/// One queue pair's room in a shared completion queue, which must never overrun.
class CompletionShare {
 public:
  CompletionShare(std::shared_ptr<CompletionQueue> queue, std::size_t entries) noexcept
      : queue_(std::move(queue)), entries_(entries) {}
  CompletionShare(CompletionShare&&) noexcept = default;
  CompletionShare& operator=(CompletionShare&&) = delete;
  ~CompletionShare() {
    if (queue_) queue_->note_departure(entries_);
  }

  [[nodiscard]] CompletionQueue& queue() const noexcept { return *queue_; }

 private:
  std::shared_ptr<CompletionQueue> queue_;
  std::size_t entries_;
};

std::string_view name_of(ibv_wc_status status) noexcept;

}  // namespace asio_rdma::verbs
