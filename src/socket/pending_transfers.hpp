#pragma once

#include "engine/engine.hpp"
#include "socket/waiting_transfers.hpp"

namespace asio_rdma::detail {

/// A socket's pending operations in one direction.
///
/// An operation waits here, where cancelling it has no effect on the wire, until its `Carrier`
/// completes or takes it.
class PendingTransfers : public WaitingTransfers {
 public:
  explicit PendingTransfers(IoObject& owner) noexcept : owner_(owner) {}

  /// For an operation that is in neither queue any more.
  void complete(Operation& operation) noexcept {
    owner_.complete_quietly(operation);
    last_handler_ = owner_.engine().handlers_queued();
  }
  void complete(Operation& operation, error_code error) noexcept {
    operation.error = error;
    complete(operation);
  }
  void complete_front() noexcept { complete(pop()); }
  void complete_front(error_code error) noexcept { complete(pop(), error); }
  void complete_waiting(error_code error) noexcept {
    while (has_waiting()) complete_front(error);
  }
  void complete_taken(Transfer& operation, error_code error = {}) noexcept {
    remove_taken(operation);
    complete(operation, error);
  }

  /// `operation` must be waiting here.
  void cancel(Transfer& operation) noexcept {
    remove(operation);
    complete(operation, asio::error::operation_aborted);
  }

  /// True until the handler of the last operation is called.
  [[nodiscard]] bool is_busy() const noexcept {
    return !empty() || owner_.engine().handlers_called() < last_handler_;
  }

 private:
  IoObject& owner_;
  std::uint64_t last_handler_ = 0;
};

}  // namespace asio_rdma::detail
