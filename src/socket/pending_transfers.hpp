#pragma once

#include "engine/engine.hpp"

namespace asio_rdma::detail {

/// A socket's pending operations in one direction, and when they time out.
///
/// An operation waits here, where cancelling it has no effect on the wire, until its `Carrier`
/// completes or takes it.
class PendingTransfers {
 public:
  explicit PendingTransfers(IoObject& owner) noexcept : owner_(owner) {}

  void push(Transfer& operation, Clock::time_point expiry) noexcept {
    waiting_.push(operation);
    expiry_ = expiry;
  }

  [[nodiscard]] bool has_waiting() const noexcept { return !waiting_.empty(); }
  [[nodiscard]] Transfer& front() const noexcept { return waiting_.front(); }
  void complete_front() noexcept { owner_.complete(waiting_.pop()); }
  void complete_front(error_code error) noexcept { owner_.complete(waiting_.pop(), error); }
  void complete_waiting(error_code error) noexcept { owner_.complete_all(waiting_, error); }

  /// For an operation that takes more than one step. Its cancellation then goes to the carrier.
  Transfer& take() noexcept {
    ++taken_;
    front().is_taken = true;
    return waiting_.pop();
  }
  void complete_taken(Transfer& operation, error_code error = {}) noexcept {
    --taken_;
    owner_.complete(operation, error);
  }

  /// `operation` must be waiting here.
  void cancel(Transfer& operation) noexcept {
    waiting_.remove(operation);
    owner_.complete(operation, asio::error::operation_aborted);
  }

  /// Whether no operation waits, and none is taken.
  [[nodiscard]] bool empty() const noexcept { return waiting_.empty() && taken_ == 0; }
  [[nodiscard]] bool has_taken() const noexcept { return taken_ != 0; }
  [[nodiscard]] Clock::time_point deadline() const noexcept { return empty() ? never : expiry_; }

 private:
  IoObject& owner_;
  OperationQueue<Transfer> waiting_;
  std::size_t taken_ = 0;
  Clock::time_point expiry_ = never;
};

}  // namespace asio_rdma::detail
