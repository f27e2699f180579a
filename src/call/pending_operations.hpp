#pragma once

#include <asio_rdma/detail/call_operation.hpp>
#include <vector>

#include "engine/cancellation.hpp"
#include "engine/clock.hpp"
#include "engine/operation_queue.hpp"

namespace asio_rdma::detail::calls {

/// A socket's operations from their start to their handlers, ordered by expiry.
class PendingOperations {
 public:
  /// Makes room, so that `add` cannot fail.
  void reserve() {
    if (heap_.capacity() == count_) heap_.reserve(2 * count_ + 4);
  }
  void add(CallOperation& operation) noexcept {
    ++count_;
    if (operation.expiry != never) insert(operation);
  }
  [[nodiscard]] bool empty() const noexcept { return count_ == 0; }

  [[nodiscard]] Clock::time_point next_expiry() const noexcept {
    return heap_.empty() ? never : heap_.front()->expiry;
  }
  [[nodiscard]] CallOperation& next_to_expire() const noexcept { return *heap_.front(); }
  void set_expiry(CallOperation& operation, Clock::time_point expiry) noexcept;

  /// Settles the outcome. The operation completes once no piece is moving in its buffers.
  void finish(CallOperation& operation, error_code error = {}) noexcept {
    operation.error = error;
    operation.is_over = true;
    if (operation.moving_pieces == 0) complete(operation);
  }
  void finish_all(OperationQueue<CallOperation>& operations, error_code error) noexcept {
    while (!operations.empty()) finish(operations.pop(), error);
  }
  void end_piece(CallOperation& operation) noexcept {
    if (--operation.moving_pieces == 0 && operation.is_over) complete(operation);
  }

  [[nodiscard]] OperationQueue<CallOperation>& completed() noexcept { return completed_; }
  [[nodiscard]] CancellationTickets& tickets() noexcept { return tickets_; }

 private:
  void complete(CallOperation& operation) noexcept;
  void insert(CallOperation& operation) noexcept;
  void erase(CallOperation& operation) noexcept;
  void sift(CallOperation& operation, std::size_t place) noexcept;

  std::size_t count_ = 0;
  /// A binary heap. The standard one cannot erase, and a tree would allocate for each call.
  std::vector<CallOperation*> heap_;
  OperationQueue<CallOperation> completed_;
  CancellationTickets tickets_;
};

}  // namespace asio_rdma::detail::calls
