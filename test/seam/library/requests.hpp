#pragma once

#include <infiniband/verbs.h>

/// What hardware demands of each work request by itself.
namespace seam {

/// What a queue pair was granted at its creation, and in its handshake.
struct Grant {
  ibv_qp_cap capacities{};
  unsigned read_depth = 0;
};

void add_region(const ibv_mr& region, unsigned access);
void remove_region(const ibv_mr& region);

void check_request(const ibv_qp& queue_pair, const Grant& grant, const ibv_send_wr& request);
void check_request(const ibv_qp& queue_pair, const Grant& grant, const ibv_recv_wr& request);

}  // namespace seam
