#pragma once

#include <asio_rdma/detail/operation.hpp>

namespace asio_rdma::detail {

/// How a connection ended.
struct Ending {
  enum class Cause {
    disconnected,  // This end left in order.
    peer_left,     // As far as can be seen, in order.
    failed,
    closed,  // This end aborted.
  };

  Cause cause = Cause::closed;
  /// Only for `failed`.
  error_code failure{};
  /// Transfers were still pending.
  bool lost_transfers = false;
  /// Transfers had completed only locally, and nothing shows that they arrived.
  bool delivery_in_doubt = false;
};

/// When an operation was begun.
enum class Begun {
  before_the_end,
  after_the_end,
};

/// What an operation completes with once its connection has ended. A receive gets the unread
/// messages first.
error_code error_for(const Ending& ending, OperationKind kind, Begun begun) noexcept;

}  // namespace asio_rdma::detail
