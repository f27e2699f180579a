#pragma once

#include <cassert>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "engine/work_id.hpp"
#include "verbs/queue_pair.hpp"

namespace asio_rdma::detail {

/// A queue pair's send queue: which work requests it holds, and which have reached the peer.
///
/// Work requests are numbered from 0 as they are enlisted, and retire in that order. A slot is free
/// only once a completion at or after it has been polled: software devices free slots sooner, and
/// would hide a miscount. A probe has a slot of its own, and no number.
class SendQueue {
 public:
  static constexpr std::uint32_t max_depth = WorkId::max_indexes / 2;

  SendQueue(verbs::QueuePair& queue_pair, WorkId id, std::size_t depth,
            const verbs::Behaviour& behaviour);

  /// How many more work requests may be enlisted now.
  [[nodiscard]] std::uint32_t free_slots() const noexcept {
    return depth_ - static_cast<std::uint32_t>(enlisted_ - retired_);
  }

  /// Gives `work` its `wr_id`, and the flag for a completion if it is `signalled` or the device
  /// needs that. It must then be posted, in order.
  void enlist(ibv_send_wr& work, bool signalled) noexcept {
    assert(free_slots() != 0);
    work.wr_id = id_.for_send(static_cast<std::uint32_t>(enlisted_++ % max_depth));
    if (signalled || signals_all()) signal_last(work);
  }
  /// For the work request that was enlisted last.
  void signal_last(ibv_send_wr& work) noexcept {
    work.send_flags |= IBV_SEND_SIGNALED;
    signalled_ = enlisted_;
  }

  /// The queue has a chain of its own, in which work requests with one scatter/gather entry wait to
  /// be posted together. This makes it, so that a connection that never sends does not pay for it.
  void make_chain();
  /// The next link, to fill, `enlist` and `hold`. Null if the chain or the queue has no room.
  [[nodiscard]] ibv_send_wr* next_to_hold() noexcept {
    return next_link_ != chain_end_ && free_slots() != 0 ? &next_link_->work : nullptr;
  }
  void hold() noexcept { ++next_link_; }
  [[nodiscard]] bool holds_any() const noexcept { return next_link_ != chain_.data(); }
  [[nodiscard]] bool can_hold_more() const noexcept { return next_link_ != chain_end_; }

  /// These three throw a `Failure` if the adapter takes nothing more. What is held must be posted
  /// before any other work request is enlisted.
  void post_held() {
    ibv_send_wr& last = (std::exchange(next_link_, chain_.data()) - 1)->work;
    signal_last(last);
    ibv_send_wr* const next = std::exchange(last.next, nullptr);
    post(chain_.front().work);
    last.next = next;
  }
  void post(ibv_send_wr& chain) { queue_pair_.post_send(chain); }
  /// An empty WRITE or READ, which the peer's adapter answers and its program never sees.
  void post_probe(bool as_read);
  /// A probe that the caller accounts for, before the queue's first work request.
  void post_empty(bool as_read, std::uint32_t index = probe_index);
  /// An empty WRITE behind a probe, in a queue that holds nothing else. One at a time.
  void post_nudge() {
    if (!std::exchange(nudge_in_flight_, true)) post_empty(false, nudge_index);
  }

  [[nodiscard]] static bool is_probe(std::uint32_t index) noexcept { return index >= probe_index; }
  [[nodiscard]] bool is_usual(std::uint32_t index) const noexcept {
    return index < probe_index && !signals_all();
  }
  void on_success(std::uint32_t index) noexcept {
    if (!is_usual(index)) [[unlikely]]
      return on_unusual_success(index);
    // A completion vouches for all work requests before it.
    retired_ = number_of(index) + 1;
  }
  /// The number of the work request that failed. Nothing for a probe.
  std::optional<std::uint64_t> on_failure(std::uint32_t index) noexcept;

  [[nodiscard]] std::uint64_t enlisted() const noexcept { return enlisted_; }
  [[nodiscard]] std::uint64_t retired() const noexcept { return retired_; }
  /// Work requests behind the last signalled one. A probe takes them off only once it has
  /// completed.
  [[nodiscard]] std::uint64_t unsignalled() const noexcept { return enlisted_ - signalled_; }
  [[nodiscard]] bool signals_all() const noexcept { return completes_out_of_order_; }
  [[nodiscard]] bool expects_completion() const noexcept {
    return retired_ < signalled_ || probe_in_flight_;
  }
  [[nodiscard]] bool has_probe_in_flight() const noexcept { return probe_in_flight_; }
  [[nodiscard]] bool is_empty() const noexcept {
    return retired_ == enlisted_ && !probe_in_flight_;
  }
  [[nodiscard]] std::uint64_t probes_sent() const noexcept { return probes_sent_; }
  /// Without those that overtook a work request: they must not hide that it has stalled.
  [[nodiscard]] std::uint64_t probes_retired() const noexcept {
    return probes_sent_ - overtaking_probes_ - (probe_in_flight_ ? 1 : 0);
  }

  /// Work requests that are known to have reached the peer's adapter. Where a completion is only
  /// local, that takes a READ behind them, or `confirm`.
  [[nodiscard]] std::uint64_t confirmed() const noexcept {
    return completion_is_local_ ? confirmed_ : retired_;
  }
  [[nodiscard]] bool has_unconfirmed() const noexcept { return confirmed() < retired_; }
  void confirm(std::uint64_t count) noexcept { confirmed_ = std::max(confirmed_, count); }

 private:
  static constexpr std::uint32_t probe_index = max_depth;
  static constexpr std::uint32_t nudge_index = max_depth + 1;

  struct Link {
    ibv_send_wr work;
    ibv_sge entry;
  };

  [[nodiscard]] std::uint64_t number_of(std::uint32_t index) const noexcept {
    return retired_ + (index - retired_) % max_depth;
  }
  void on_unusual_success(std::uint32_t index) noexcept;

  verbs::QueuePair& queue_pair_;
  WorkId id_;
  std::uint32_t depth_;
  bool completes_out_of_order_;
  bool completion_is_local_;
  bool empty_read_needs_entry_;
  std::uint32_t key_of_nothing_;
  bool probe_in_flight_ = false;
  bool nudge_in_flight_ = false;
  bool probe_is_read_ = false;

  // Each counts work requests from the start.
  std::uint64_t enlisted_ = 0;
  std::uint64_t signalled_ = 0;
  std::uint64_t retired_ = 0;
  std::uint64_t confirmed_ = 0;
  std::uint64_t before_probe_ = 0;

  std::vector<Link> chain_;
  Link* next_link_ = nullptr;
  Link* chain_end_ = nullptr;

  std::uint64_t probes_sent_ = 0;
  std::uint64_t overtaking_probes_ = 0;
  /// By number modulo the depth: the work requests that completed before an earlier one.
  std::vector<bool> completed_early_;
};

}  // namespace asio_rdma::detail
