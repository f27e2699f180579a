#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "verbs/observed_call.hpp"

/// The arguments and results of verbs for the trace, under the names that the manual pages use.
namespace asio_rdma::verbs {

std::string_view name_of(ibv_qp_state state) noexcept;
std::string_view name_of(ibv_wc_opcode opcode) noexcept;

/// `region` is null if the registration failed.
std::string describe_registration(std::size_t size, unsigned access, const ibv_mr* region);
std::string describe(const ibv_qp_cap& capacities);
/// The attributes that `mask` selects.
std::string describe(const ibv_qp_attr& attributes, int mask);
std::string describe(const ibv_wc& completion);

/// Reports each work request of a call that gave `result`. Both leave `errno` alone.
void report_posts(CallObserver& observer, const ibv_qp& queue_pair, const ibv_send_wr& chain,
                  int result) noexcept;
void report_posts(CallObserver& observer, std::string_view call, const ibv_recv_wr& chain,
                  int result) noexcept;

}  // namespace asio_rdma::verbs
