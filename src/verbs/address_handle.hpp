#pragma once

#include <infiniband/verbs.h>

#include <memory>

#include "verbs/protection_domain.hpp"

namespace asio_rdma::verbs {

/// Where a datagram goes, in the adapter's terms. It keeps its domain alive.
std::shared_ptr<ibv_ah> make_address_handle(std::shared_ptr<const ProtectionDomain> domain,
                                            ibv_ah_attr path);

/// The way back to the sender of a datagram.
ibv_ah_attr path_back(const DeviceContext& device, std::uint8_t port, ibv_wc completion,
                      ibv_grh routing_header);

}  // namespace asio_rdma::verbs
