#pragma once

#include "engine/engine.hpp"
#include "socket/waiting_transfers.hpp"

namespace asio_rdma::detail {

/// A socket's pending operations in one direction, and when they time out.
///
/// An operation waits here, where cancelling it has no effect on the wire, until its `Carrier`
/// completes or takes it.
class PendingTransfers : public WaitingTransfers {
 public:
  explicit PendingTransfers(IoObject& owner) noexcept : owner_(owner) {}

  void push(Transfer& operation, Clock::time_point expiry) noexcept {
    append(operation);
    expiry_ = expiry;
  }

  void complete_front() noexcept { owner_.complete(pop()); }
  void complete_front(error_code error) noexcept { owner_.complete(pop(), error); }
  void complete_front_quietly() noexcept { owner_.complete_quietly(pop()); }
  void complete_waiting(error_code error) noexcept {
    while (has_waiting()) complete_front(error);
  }
  void complete_taken(Transfer& operation, error_code error = {}) noexcept {
    forget_taken();
    owner_.complete(operation, error);
  }

  /// `operation` must be waiting here.
  void cancel(Transfer& operation) noexcept {
    remove(operation);
    owner_.complete(operation, asio::error::operation_aborted);
  }

  [[nodiscard]] Clock::time_point deadline() const noexcept { return empty() ? never : expiry_; }

 private:
  IoObject& owner_;
  Clock::time_point expiry_ = never;
};

}  // namespace asio_rdma::detail
