#include "seam/library/imitation.hpp"

#include <algorithm>
#include <array>

#include "seam/library/devices.hpp"
#include "seam/library/plan.hpp"
#include "verbs/sigpipe_guard.hpp"

namespace seam {
namespace {

bool is_write(const ibv_send_wr& work) {
  return work.opcode == IBV_WR_RDMA_WRITE || work.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

void check_entry_and_keys(const Personality& personality, const ibv_send_wr& work) {
  const bool reads = work.opcode == IBV_WR_RDMA_READ;
  if (personality.always_reads_an_entry && work.num_sge == 0 && (reads || is_write(work))) {
    require(work.sg_list != nullptr && work.sg_list[0].length == 0,
            "this provider reads sg_list[0] of an empty READ or WRITE, so that must be empty too");
  }
  if (!personality.refuses_key_zero) return;
  // For a READ without an entry, the provider puts in keys of its own.
  const bool has_zero = reads ? work.num_sge != 0 &&  //
                                    (work.wr.rdma.rkey == 0 || work.sg_list[0].lkey == 0)
                              : is_write(work) && work.wr.rdma.rkey == 0;
  require(!has_zero, "a Chelsio adapter ends the connection for key 0, even in an empty request");
}

}  // namespace

Imitation::Imitation(const Personality& personality, ibv_qp& queue_pair,
                     const ibv_qp_cap& capacities)
    : personality_(personality), queue_pair_(queue_pair) {
  if (!personality.iwarp) return;
  mailbox_.emplace(*queue_pair.pd, personality.has_immediate() ? capacities.max_recv_wr : 0);
}

int Imitation::post(ibv_send_wr* chain, ibv_send_wr** refused, bool signals_all) {
  const asio_rdma::verbs::SigpipeGuard guard(personality_.iwarp);
  for (*refused = chain; *refused != nullptr; *refused = (*refused)->next) {
    if (const int error = refusal_of(**refused)) return error;
    check_entry_and_keys(personality_, **refused);
    if (const int error = post_one(**refused, signals_all)) return error;
  }
  return 0;
}

int Imitation::refusal_of(const ibv_send_wr& work) const {
  if (ended_ && personality_.late_post != 0) return personality_.late_post;
  switch (work.opcode) {
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return personality_.atomics ? 0 : EINVAL;
    case IBV_WR_SEND_WITH_IMM:
      return !personality_.iwarp || personality_.send_with_immediate ? 0 : EINVAL;
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return !personality_.iwarp || personality_.write_with_immediate ? 0 : EINVAL;
    default:
      return 0;
  }
}

int Imitation::post_one(ibv_send_wr work, bool signals_all) {
  const auto provider = provider_of(*queue_pair_.context).calls.post_send;
  ibv_send_wr* refused = nullptr;
  work.next = nullptr;
  if (personality_.ignores_inline) work.send_flags &= ~unsigned{IBV_SEND_INLINE};
  if (!mailbox_) return provider(&queue_pair_, &work, &refused);

  // Soft-iWARP reads a lone entry through the program's address, and not from the pinned pages.
  std::array<ibv_sge, 2> entries{};
  if (work.num_sge == 1 && work.opcode != IBV_WR_RDMA_READ &&
      (work.send_flags & IBV_SEND_INLINE) == 0) {
    entries[0] = work.sg_list[0];
    work.sg_list = entries.data();
    work.num_sge = entries.size();
  }
  std::vector<ibv_send_wr> works = mailbox_->translate(work);
  for (ibv_send_wr& each : works) {
    // Soft-iWARP goes on reading the bytes of an unsignalled request after a later one completes.
    each.send_flags |= IBV_SEND_SIGNALED;
    if (&each != &works.back()) each.next = &each + 1;
  }
  if (const int error = provider(&queue_pair_, works.data(), &refused)) return error;
  unreported_.push_back(
      {work.wr_id, signals_all || (work.send_flags & IBV_SEND_SIGNALED) != 0, is_write(work)});
  return 0;
}

std::vector<ibv_wc> Imitation::report(ibv_wc entry, bool is_send) {
  ended_ = ended_ || entry.status != IBV_WC_SUCCESS;
  if (!mailbox_) return {entry};
  if (is_send) return report_in_order(entry);
  if (entry.status == IBV_WC_SUCCESS) mailbox_->amend(entry);
  return {entry};
}

// Soft-iWARP completes a SEND or a WRITE ahead of a READ that was posted before it.
std::vector<ibv_wc> Imitation::report_in_order(ibv_wc entry) {
  // It also blames the request that it was transmitting when the peer's socket closed.
  if (entry.status == IBV_WC_LOC_QP_OP_ERR) entry.status = IBV_WC_WR_FLUSH_ERR;
  const auto own = std::find_if(unreported_.begin(), unreported_.end(),
                                [&](const Unreported& each) { return each.id == entry.wr_id; });
  if (own == unreported_.end()) return {};
  if (own->is_write) entry.opcode = IBV_WC_RDMA_WRITE;
  own->completion = entry;

  std::vector<ibv_wc> due;
  for (; !unreported_.empty() && unreported_.front().completion; unreported_.pop_front()) {
    const Unreported& first = unreported_.front();
    if (first.signalled || first.completion->status != IBV_WC_SUCCESS) {
      due.push_back(*first.completion);
    }
  }
  return due;
}

// kernel hw/cxgb4/qp.c, c4iw_modify_qp: only the kernel takes a queue pair out of CLOSING.
bool Imitation::allows_move_to(ibv_qp_state state) noexcept {
  if (state != IBV_QPS_SQD && state != IBV_QPS_ERR) return true;
  if (destroy_waits()) return state == IBV_QPS_SQD;
  closing_ = state == IBV_QPS_SQD && !ended_;
  ended_ = ended_ || personality_.iwarp || state == IBV_QPS_ERR;
  return true;
}

}  // namespace seam
