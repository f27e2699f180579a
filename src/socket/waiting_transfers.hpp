#pragma once

#include <algorithm>

#include "engine/clock.hpp"
#include "engine/operation_queue.hpp"

namespace asio_rdma::detail {

/// The operations of one direction: first those that a protocol has taken, then those that wait.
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
    Transfer& operation = waiting_.pop();
    operation.is_taken = true;
    taken_.push(operation);
    return operation;
  }
  [[nodiscard]] Transfer& first_taken() const noexcept { return taken_.front(); }
  /// Makes a taken operation the first that waits.
  void put_back(Transfer& operation) noexcept {
    taken_.remove(operation);
    operation.is_taken = false;
    OperationQueue<Transfer> later = std::exchange(waiting_, {});
    waiting_.push(operation);
    waiting_.append(later);
  }
  /// The caller completes it at once.
  void remove_taken(Transfer& operation) noexcept { taken_.remove(operation); }

  /// Operations begun from now on get `error`, while the pending ones go on. The first error holds.
  void fail_later_ones(error_code error) noexcept {
    if (!error_of_later_ones_) error_of_later_ones_ = error;
  }
  [[nodiscard]] const error_code& error_of_later_ones() const noexcept {
    return error_of_later_ones_;
  }

  /// Whether no operation waits, and none is taken.
  [[nodiscard]] bool empty() const noexcept { return waiting_.empty() && taken_.empty(); }
  [[nodiscard]] bool has_taken() const noexcept { return !taken_.empty(); }
  [[nodiscard]] std::size_t waiting_count() const noexcept { return waiting_.size(); }
  [[nodiscard]] std::size_t taken_count() const noexcept { return taken_.size(); }
  [[nodiscard]] std::size_t waiting_bytes() const noexcept {
    std::size_t bytes = 0;
    waiting_.for_each([&](const Transfer& operation) { bytes += operation.size; });
    return bytes;
  }
  [[nodiscard]] Clock::time_point earliest_expiry() const noexcept {
    Clock::time_point earliest = never;
    const auto note = [&](const Transfer& each) { earliest = std::min(earliest, each.expiry); };
    taken_.for_each(note);
    waiting_.for_each(note);
    return earliest;
  }

 private:
  OperationQueue<Transfer> waiting_;
  OperationQueue<Transfer> taken_;
  error_code error_of_later_ones_;
};

}  // namespace asio_rdma::detail
