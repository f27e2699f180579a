#pragma once

#include <rdma/rdma_cma.h>

namespace asio_rdma::verbs {

/// Each exported function that the library calls, with the version whose signature it expects.
/// Posting and polling go through a device's context, and need none.
#define ASIO_RDMA_FOR_EACH_FUNCTION(ROW)        \
  ROW(_ibv_query_gid_table, "IBVERBS_1.11")     \
  ROW(ibv_ack_cq_events, "IBVERBS_1.1")         \
  ROW(ibv_alloc_pd, "IBVERBS_1.1")              \
  ROW(ibv_create_ah, "IBVERBS_1.1")             \
  ROW(ibv_create_comp_channel, "IBVERBS_1.0")   \
  ROW(ibv_create_cq, "IBVERBS_1.1")             \
  ROW(ibv_create_qp, "IBVERBS_1.1")             \
  ROW(ibv_create_srq, "IBVERBS_1.1")            \
  ROW(ibv_dealloc_pd, "IBVERBS_1.1")            \
  ROW(ibv_dereg_mr, "IBVERBS_1.1")              \
  ROW(ibv_destroy_ah, "IBVERBS_1.1")            \
  ROW(ibv_destroy_comp_channel, "IBVERBS_1.0")  \
  ROW(ibv_destroy_cq, "IBVERBS_1.1")            \
  ROW(ibv_destroy_qp, "IBVERBS_1.1")            \
  ROW(ibv_destroy_srq, "IBVERBS_1.1")           \
  ROW(ibv_fork_init, "IBVERBS_1.1")             \
  ROW(ibv_get_cq_event, "IBVERBS_1.1")          \
  ROW(ibv_init_ah_from_wc, "IBVERBS_1.1")       \
  ROW(ibv_is_fork_initialized, "IBVERBS_1.13")  \
  ROW(ibv_modify_qp, "IBVERBS_1.1")             \
  ROW(ibv_query_device, "IBVERBS_1.1")          \
  ROW(ibv_query_qp, "IBVERBS_1.1")              \
  ROW(ibv_reg_mr_iova2, "IBVERBS_1.8")          \
  ROW(ibv_wc_status_str, "IBVERBS_1.1")         \
  ROW(rdma_accept, "RDMACM_1.0")                \
  ROW(rdma_ack_cm_event, "RDMACM_1.0")          \
  ROW(rdma_bind_addr, "RDMACM_1.0")             \
  ROW(rdma_connect, "RDMACM_1.0")               \
  ROW(rdma_create_event_channel, "RDMACM_1.0")  \
  ROW(rdma_create_id, "RDMACM_1.0")             \
  ROW(rdma_create_qp, "RDMACM_1.0")             \
  ROW(rdma_create_qp_ex, "RDMACM_1.0")          \
  ROW(rdma_destroy_event_channel, "RDMACM_1.0") \
  ROW(rdma_destroy_id, "RDMACM_1.0")            \
  ROW(rdma_disconnect, "RDMACM_1.0")            \
  ROW(rdma_event_str, "RDMACM_1.0")             \
  ROW(rdma_free_devices, "RDMACM_1.0")          \
  ROW(rdma_get_cm_event, "RDMACM_1.0")          \
  ROW(rdma_get_devices, "RDMACM_1.0")           \
  ROW(rdma_init_qp_attr, "RDMACM_1.2")          \
  ROW(rdma_listen, "RDMACM_1.0")                \
  ROW(rdma_migrate_id, "RDMACM_1.0")            \
  ROW(rdma_notify, "RDMACM_1.0")                \
  ROW(rdma_reject, "RDMACM_1.0")                \
  ROW(rdma_resolve_addr, "RDMACM_1.0")          \
  ROW(rdma_resolve_route, "RDMACM_1.0")         \
  ROW(rdma_set_option, "RDMACM_1.0")

/// librdmacm and libibverbs, opened at first use so that a program also starts without them.
struct RdmaCore {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define ASIO_RDMA_MEMBER(function, version) decltype(&::function) function;
  ASIO_RDMA_FOR_EACH_FUNCTION(ASIO_RDMA_MEMBER)
#undef ASIO_RDMA_MEMBER
};

/// Throws a `Failure` with `error::no_rdma_core`, but never once it has returned.
const RdmaCore& core();

}  // namespace asio_rdma::verbs
