#pragma once

#include "engine/operation_queue.hpp"

namespace asio_rdma::detail {

/// The operations of one direction that wait, and the count of those that a protocol has taken.
/// It knows nothing of the engine, so a state machine without I/O can work on it.
class WaitingTransfers {
 public:
  [[nodiscard]] bool has_waiting() const noexcept { return !waiting_.empty(); }
  [[nodiscard]] Transfer& front() const noexcept { return waiting_.front(); }
  void append(Transfer& operation) noexcept { waiting_.push(operation); }
  /// The caller completes it at once.
  Transfer& pop() noexcept { return waiting_.pop(); }
  void remove(Transfer& operation) noexcept { waiting_.remove(operation); }

  /// For an operation that takes more than one step. Its cancellation then goes to the carrier.
  Transfer& take() noexcept {
    ++taken_;
    front().is_taken = true;
    return waiting_.pop();
  }
  /// Makes a taken operation the first that waits.
  void put_back(Transfer& operation) noexcept {
    --taken_;
    operation.is_taken = false;
    OperationQueue<Transfer> later = std::exchange(waiting_, {});
    waiting_.push(operation);
    waiting_.append(later);
  }
  /// The caller completes a taken operation.
  void forget_taken() noexcept { --taken_; }

  /// Operations begun from now on get `error`, while the pending ones go on. The first error holds.
  void refuse_more(error_code error) noexcept {
    if (!refusal_) refusal_ = error;
  }
  [[nodiscard]] const error_code& refusal() const noexcept { return refusal_; }

  /// Whether no operation waits, and none is taken.
  [[nodiscard]] bool empty() const noexcept { return waiting_.empty() && taken_ == 0; }
  [[nodiscard]] bool has_taken() const noexcept { return taken_ != 0; }
  [[nodiscard]] std::size_t waiting_count() const noexcept { return waiting_.size(); }
  [[nodiscard]] std::size_t taken_count() const noexcept { return taken_; }
  [[nodiscard]] std::size_t waiting_bytes() const noexcept {
    std::size_t bytes = 0;
    waiting_.for_each([&](const Transfer& operation) { bytes += operation.size; });
    return bytes;
  }

 private:
  OperationQueue<Transfer> waiting_;
  std::size_t taken_ = 0;
  error_code refusal_;
};

}  // namespace asio_rdma::detail
