#pragma once

#include <asio_rdma/connection_limits.hpp>
#include <cassert>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/work_id.hpp"
#include "verbs/queue_pair.hpp"

namespace asio_rdma::detail {

/// A queue pair's send queue, and the one way to it: which work requests it holds, which of them
/// ask for a completion, and which have reached the peer.
///
/// Work requests are numbered from 0 as they are held or posted, and retire in that order. A slot
/// is free only once a completion at or after it has been polled: software devices free slots
/// sooner, and would hide a miscount. A probe has a slot of its own, and no number.
class SendQueue {
 public:
  static constexpr std::uint32_t max_depth = WorkId::max_indexes / 2;

  class Owner {
   public:
    /// The adapter has refused a post. The owner calls `stop`.
    virtual void on_post_failure(const verbs::Failure& failure) = 0;
    /// Follows the first post after `report_next_post`.
    virtual void on_post() {}

   protected:
    ~Owner() = default;
  };

  SendQueue(verbs::QueuePair& queue_pair, WorkId id, const ConnectionLimits& limits,
            const verbs::Behaviour& behaviour);

  /// Until this call, a post that fails throws.
  void serve(Owner& owner) noexcept { owner_ = &owner; }
  void report_next_post() noexcept { reports_next_post_ = true; }
  /// From now on nothing reaches the adapter.
  void stop() noexcept { has_stopped_ = true; }
  [[nodiscard]] bool has_stopped() const noexcept { return has_stopped_; }

  [[nodiscard]] std::uint32_t free_slots() const noexcept {
    return depth_ - static_cast<std::uint32_t>(enlisted_ - retired_);
  }

  /// The short way, for one work request. It needs a free slot, and nothing may be held.
  void post_alone(ibv_send_wr& work, bool wants_completion) {
    work.next = nullptr;
    enlist(work, wants_completion);
    post(work);
  }
  /// `post_alone` for bytes that go inline and unsignalled. The caller sets the opcode and target.
  void post_inline(ibv_send_wr& work, const void* bytes, std::size_t size, std::uint32_t key) {
    ibv_sge entry{reinterpret_cast<std::uintptr_t>(bytes), static_cast<std::uint32_t>(size), key};
    work.sg_list = &entry;
    work.num_sge = 1;
    work.send_flags = IBV_SEND_INLINE;
    post_alone(work, false);
  }

  /// Makes the chain in which work requests wait to be posted together. A connection that never
  /// needs it does not pay for it.
  void make_chain();
  /// In place of that: the caller's chain, whose `next` and `sg_list` it sets as it fills each work
  /// request. Nothing may be held.
  void use_chain(std::span<ibv_send_wr> chain) noexcept {
    first_ = draft_ = chain.data();
    chain_end_ = first_ + chain.size();
  }
  /// The chain's next work request, to fill and `hold`. Its `sg_list` has room for `max_segments`
  /// entries. Null if the chain or the queue is full.
  [[nodiscard]] ibv_send_wr* draft() noexcept {
    return can_hold_more() && free_slots() != 0 ? draft_ : nullptr;
  }
  void hold(bool wants_completion) noexcept { enlist(*draft_++, wants_completion); }
  [[nodiscard]] std::size_t held() const noexcept {
    return static_cast<std::size_t>(draft_ - first_);
  }
  [[nodiscard]] bool holds_any() const noexcept { return draft_ != first_; }
  [[nodiscard]] bool can_hold_more() const noexcept { return draft_ != chain_end_; }
  /// Only while it holds any.
  void post_held(bool wants_completion) {
    ibv_send_wr& last = *(std::exchange(draft_, first_) - 1);
    if (wants_completion) signal(last);
    last.next = nullptr;
    post(*first_);
    last.next = &last + 1;
  }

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
    if (!is_usual(index)) return on_unusual_success(index);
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

  /// The one rule for signalling. Work requests share a completion, but never so many that the
  /// queue could fill with ones that nothing would retire, or the pipeline run dry.
  void enlist(ibv_send_wr& work, bool wants_completion) noexcept {
    assert(free_slots() != 0);
    const bool is_signalled = wants_completion || unsignalled() >= most_unsignalled_;
    work.wr_id = id_.for_send(static_cast<std::uint32_t>(enlisted_++ % max_depth));
    if (is_signalled) signal(work);
  }
  void signal(ibv_send_wr& last) noexcept {
    last.send_flags |= IBV_SEND_SIGNALED;
    signalled_ = enlisted_;
  }
  void post(ibv_send_wr& chain) {
    if (has_stopped_) return;
    try {
      queue_pair_.post_send(chain);
    } catch (const verbs::Failure& failure) {
      if (owner_ == nullptr) throw;
      return owner_->on_post_failure(failure);
    }
    if (reports_next_post_) {
      reports_next_post_ = false;
      owner_->on_post();
    }
  }

  [[nodiscard]] std::uint64_t number_of(std::uint32_t index) const noexcept {
    return retired_ + (index - retired_) % max_depth;
  }
  void on_unusual_success(std::uint32_t index) noexcept;

  verbs::QueuePair& queue_pair_;
  WorkId id_;
  Owner* owner_ = nullptr;
  std::uint32_t depth_;
  std::uint32_t most_unsignalled_;
  std::size_t max_segments_;
  bool has_stopped_ = false;
  bool reports_next_post_ = false;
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

  std::vector<ibv_send_wr> chain_;
  std::vector<ibv_sge> entries_;
  ibv_send_wr* first_ = nullptr;
  ibv_send_wr* draft_ = nullptr;
  ibv_send_wr* chain_end_ = nullptr;

  std::uint64_t probes_sent_ = 0;
  std::uint64_t overtaking_probes_ = 0;
  /// By number modulo the depth: the work requests that completed before an earlier one.
  std::vector<bool> completed_early_;
};

}  // namespace asio_rdma::detail
