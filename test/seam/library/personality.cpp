// The places are those of Linux 6.12 under drivers/infiniband/ ("kernel") and of rdma-core 64 under
// providers/ ("provider"). A limit that comes from firmware, and so is in neither, is left as the
// software device has it unless a comment says otherwise.

#include "seam/library/personality.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <string>
#include <utility>

#include "seam/library/devices.hpp"
#include "seam/library/plan.hpp"

namespace seam {
namespace {

Personality mlx5() {
  return {
      .name = "mlx5",
      .vendor = 0x02c9,
      // Both are firmware's. These are the figures usual on ConnectX.
      .limits = {.read_depth = 16},
      .send_queue_blocks = 32768,  // provider mlx5/verbs.c, mlx5_calc_sq_size
      .pins_queues = true,         // kernel hw/mlx5/qp.c and cq.c, by ib_umem_get
  };
}

/// An E810. Its limits are in kernel hw/irdma/user.h, defs.h and icrdma_hw.h.
Personality irdma(std::string_view name) {
  return {
      .name = name,
      .vendor = 0x8086,
      .part = 0x1592,
      .limits = {.queue_depth = 4063, .segments = 13, .read_depth = 127, .inline_size = 101},
      .atomics = false,  // kernel hw/irdma/verbs.c, irdma_query_device
      .shared_receives = false,
      .lid = 1,                       // irdma_query_port
      .always_reads_an_entry = true,  // provider irdma/uk.c, irdma_uk_rdma_read
  };
}

Personality irdma_iwarp() {
  Personality made = irdma("irdma-iwarp");
  made.iwarp = true;
  made.write_with_immediate = true;  // kernel hw/irdma/verbs.c, irdma_create_qp
  made.rejected = -ECONNREFUSED;     // kernel hw/irdma/cm.c, irdma_cm_event_handler
  made.no_listener = -ECONNRESET;    // irdma_cm_event_reset
  made.read_depths = Personality::ReadDepths::halved_request;  // irdma_send_cm_event
  made.accept_waits = true;                                    // irdma_accept, for up to 12 s
  return made;
}

Personality cxgb4() {
  return {
      .name = "cxgb4",
      .iwarp = true,
      .vendor = 0x1425,
      // kernel hw/cxgb4/device.c, c4iw_alloc; cm.c, c4iw_max_read_depth; qp.c, c4iw_create_qp
      .limits = {.queue_depth = 8189, .completions = 65518, .read_depth = 32, .inline_size = 280},
      .refuses_key_zero = true,                // The hardware: github.com/zrlio/softiwarp/issues/21
      .late_post = -EINVAL,                    // provider cxgb4/qp.c, c4iw_post_send
      .always_reads_an_entry = true,           // The same, for a WRITE in a chain.
      .rejected = -ECONNREFUSED,               // kernel hw/cxgb4/cm.c, process_mpa_reply
      .no_listener = -ECONNRESET,              // act_open_rpl and status2errno
      .destroy_waits_after_disconnect = true,  // qp.c, c4iw_destroy_qp, for up to 60 s
  };
}

/// With work requests of a fixed size.
Personality bnxt_re() {
  return {
      .name = "bnxt_re",
      .vendor = 0x14e4,
      // kernel hw/bnxt_re/qplib_sp.c, bnxt_qplib_get_dev_attr; provider bnxt_re/bnxt_re-abi.h
      .limits = {.segments = 6, .read_depth = 126, .inline_size = 96},
      .refusal = 0,  // provider bnxt_re/verbs.c, __bnxt_re_create_qp
  };
}

Personality erdma() {
  return {
      .name = "erdma",
      .iwarp = true,
      .vendor = 0x1ded,
      // kernel hw/erdma/erdma_verbs.h
      .limits = {.queue_depth = 8192, .segments = 6, .read_depth = 128, .inline_size = 96},
      .shared_receives = false,      // kernel hw/erdma/erdma_verbs.c, erdma_query_device
      .write_with_immediate = true,  // provider erdma/erdma_verbs.c, erdma_push_one_sqe
      .send_with_immediate = true,
      .always_reads_an_entry = true,  // The same, for a READ.
      .rejected = -ECONNRESET,        // kernel hw/erdma/erdma_cm.c, erdma_proc_mpareply
      .no_listener = -ECONNRESET,     // erdma_cm_work_handler
      .read_depths = Personality::ReadDepths::never_sent,  // erdma_cm_upcall
  };
}

Personality mana() {
  return {
      .name = "mana",
      .vendor = 0,         // kernel hw/mana/main.c, mana_ib_query_device
      .datagrams = false,  // provider mana/qp.c, mana_create_qp
      .atomics = false,    // mana_ib_query_device
      .shared_receives = false,
      .tells_message_size = false,    // kernel hw/mana/main.c, mana_ib_query_port
      .ignores_inline = true,         // provider mana/wr.c, mana_ib_post_send_request
      .refuses_atomic_access = true,  // kernel hw/mana/mr.c, mana_ib_reg_user_mr
      .late_post = EINVAL,            // provider mana/wr.c, mana_ib_post_send
  };
}

Personality efa() {
  return {
      .name = "efa",
      .vendor = 0x1d0f,
      .connections = false,  // kernel hw/efa/efa_main.c, efa_ib_device_add
      .atomics = false,
      .shared_receives = false,
  };
}

const Personality& find(std::string_view name) {
  static const auto& all = *new std::array{Personality(), mlx5(),  irdma("irdma-roce"),
                                           irdma_iwarp(), cxgb4(), bnxt_re(),
                                           erdma(),       mana(),  efa()};
  const auto found =
      std::find_if(all.begin(), all.end(), [&](const auto& each) { return each.name == name; });
  if (found == all.end()) violation("there is no personality " + std::string(name));
  return *found;
}

std::atomic<const Personality*>& chosen() {
  static std::atomic<const Personality*> personality = [] {
    const char* const name = std::getenv("RDMA_LIKE");  // NOLINT(concurrency-mt-unsafe)
    return &find(name != nullptr ? name : "");
  }();
  return personality;
}

std::size_t rounded_up(std::size_t size, std::size_t step) {
  return (size + step - 1) / step * step;
}

// provider mlx5/verbs.c, _sq_overhead and mlx5_calc_send_wqe.
std::size_t send_blocks_for(const ibv_qp_init_attr& wanted) {
  const std::size_t connected_header = has_named_its_operations ? 32 : 192;
  const std::size_t header = wanted.qp_type == IBV_QPT_UD ? 64 : connected_header;
  const std::size_t payload = std::max<std::size_t>(16 * wanted.cap.max_send_sge,
                                                    rounded_up(4 + wanted.cap.max_inline_data, 16));
  return std::bit_ceil(rounded_up(header + payload, 64) / 64 * wanted.cap.max_send_wr);
}

}  // namespace

bool Personality::fits_send_queue(const ibv_qp_init_attr& wanted) const noexcept {
  return std::cmp_less_equal(send_blocks_for(wanted), send_queue_blocks);
}

// provider mlx5/verbs.c, mlx5_calc_rq_size, create_cq and mlx5_create_srq.
std::size_t Personality::pinned_for(const ibv_qp_init_attr& wanted) const noexcept {
  const std::size_t receives = wanted.srq != nullptr ? 0 : std::bit_ceil(wanted.cap.max_recv_wr);
  const std::size_t receive_size = 16 * std::size_t{std::bit_ceil(wanted.cap.max_recv_sge)};
  return pins_queues ? 64 * send_blocks_for(wanted) + receives * receive_size : 0;
}

std::size_t Personality::pinned_for_completions(int capacity) const noexcept {
  return pins_queues ? 64 * std::bit_ceil(static_cast<std::size_t>(capacity) + 1) : 0;
}

std::size_t Personality::pinned_for(const ibv_srq_attr& wanted) const noexcept {
  const std::size_t receive_size = std::bit_ceil(16 + 16 * std::size_t{wanted.max_sge});
  return pins_queues ? receive_size * std::bit_ceil(wanted.max_wr + 1) : 0;
}

void impersonate(std::string_view name) { chosen() = &find(name); }

const Personality& personality_of(const ibv_context& context) {
  const Personality& personality = *chosen();
  return personality.iwarp == is_iwarp(context) ? personality : find("");
}

}  // namespace seam
