#include "connection/ending.hpp"

namespace asio_rdma::detail {

error_code error_for(const Ending& ending, OperationKind kind, Begun begun) noexcept {
  using Cause = Ending::Cause;
  if (ending.cause == Cause::failed) return ending.failure;
  if (ending.cause == Cause::closed) {
    if (begun == Begun::before_the_end) return asio::error::operation_aborted;
    return asio::error::bad_descriptor;
  }

  switch (kind) {
    case OperationKind::receive_copy:
    case OperationKind::receive_message:
      return asio::error::eof;
    case OperationKind::wait_disconnect:
      return {};
    case OperationKind::disconnect:
      if (ending.cause == Cause::peer_left && ending.lost_transfers) {
        return asio::error::connection_reset;
      }
      return ending.delivery_in_doubt ? error::delivery_unknown : error_code();
    default:
      if (ending.cause == Cause::disconnected) return asio::error::shut_down;
      return asio::error::connection_reset;
  }
}

}  // namespace asio_rdma::detail
