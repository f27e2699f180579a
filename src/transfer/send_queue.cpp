#include "transfer/send_queue.hpp"

#include <algorithm>

namespace asio_rdma::detail {

SendQueue::SendQueue(verbs::QueuePair& queue_pair, WorkId id, const ConnectionLimits& limits,
                     const verbs::Behaviour& behaviour)
    : queue_pair_(queue_pair),
      id_(id),
      depth_(static_cast<std::uint32_t>(limits.send_depth)),
      most_unsignalled_(behaviour.completes_out_of_order ? 0 : std::min(depth_ / 2, 15U)),
      max_segments_(limits.max_segments),
      completes_out_of_order_(behaviour.completes_out_of_order),
      completion_is_local_(behaviour.completion_is_local),
      empty_read_needs_entry_(behaviour.empty_read_needs_entry),
      key_of_nothing_(behaviour.key_of_nothing),
      completed_early_(completes_out_of_order_ ? depth_ : 0) {}

void SendQueue::make_chain() {
  constexpr std::uint32_t longest_chain = 32;
  if (!chain_.empty()) return;
  const std::size_t length = std::min(depth_, longest_chain);
  entries_.resize(length * max_segments_);
  chain_.resize(length);
  for (std::size_t index = 0; index < length; ++index) {
    chain_[index].sg_list = &entries_[index * max_segments_];
    chain_[index].next = chain_.data() + index + 1;
  }
  use_chain(chain_);
}

void SendQueue::post_probe(bool as_read) {
  assert(!probe_in_flight_);
  if (holds_any()) post_held(true);
  probe_in_flight_ = true;
  probe_is_read_ = as_read;
  before_probe_ = enlisted_;
  ++probes_sent_;
  post_empty(as_read);
}

void SendQueue::post_empty(bool as_read, std::uint32_t index) {
  // Some providers read the first entry even if there is none.
  ibv_sge nothing{0, 0, key_of_nothing_};
  ibv_send_wr work{};
  work.wr_id = id_.for_send(index);
  work.opcode = as_read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
  work.send_flags = IBV_SEND_SIGNALED;
  work.wr.rdma.rkey = key_of_nothing_;
  work.sg_list = &nothing;
  work.num_sge = as_read && empty_read_needs_entry_ ? 1 : 0;
  post(work);
}

[[gnu::noinline]] void SendQueue::on_unusual_success(std::uint32_t index) noexcept {
  if (index == nudge_index) {
    nudge_in_flight_ = false;
    return;
  }
  if (index == probe_index) {
    probe_in_flight_ = false;
    signalled_ = std::max(signalled_, before_probe_);
    if (!completes_out_of_order_) retired_ = std::max(retired_, before_probe_);
    if (retired_ < before_probe_) ++overtaking_probes_;
    // A READ is answered only after all that was sent before it has been placed.
    if (probe_is_read_) confirm(before_probe_);
    return;
  }
  completed_early_[number_of(index) % depth_] = true;
  for (; completed_early_[retired_ % depth_]; ++retired_)
    completed_early_[retired_ % depth_] = false;
}

std::optional<std::uint64_t> SendQueue::on_failure(std::uint32_t index) noexcept {
  const std::uint64_t number = is_probe(index) ? before_probe_ : number_of(index);
  if (!completes_out_of_order_) retired_ = std::max(retired_, number);
  return is_probe(index) ? std::nullopt : std::optional(number);
}

}  // namespace asio_rdma::detail
