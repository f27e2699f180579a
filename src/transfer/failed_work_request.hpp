#pragma once

#include <infiniband/verbs.h>

#include <asio_rdma/detail/operation.hpp>
#include <optional>

namespace asio_rdma::detail {

/// A work request that completed with an error other than a flush.
struct FailedWorkRequest {
  ibv_wc_status status = IBV_WC_GENERAL_ERR;
  bool is_receive = false;
  /// Nothing for a probe or a receive.
  std::optional<OperationKind> kind{};
  std::size_t size = 0;
  RemoteBuffer remote{};
  bool takes_a_receive = false;
};

}  // namespace asio_rdma::detail
