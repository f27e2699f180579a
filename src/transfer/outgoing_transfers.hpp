#pragma once

#include <optional>
#include <vector>

#include "engine/engine.hpp"
#include "transfer/failed_work_request.hpp"
#include "transfer/send_queue.hpp"
#include "transfer/work_request_builder.hpp"

namespace asio_rdma::detail {

/// A program's sends, writes, reads and atomics on one `SendQueue`, from their start to their
/// completion, in order.
class OutgoingTransfers {
 public:
  /// `latest_failure` hears why an operation was refused. That does not harm the queue pair.
  OutgoingTransfers(IoObject& owner, SendQueue& sends, WorkRequestBuilder builder,
                    Statistics& statistics, std::optional<Failure>& latest_failure);

  /// Queues the operation. One that is refused still completes in its turn.
  void push(Transfer& operation);
  /// `push`, but a simple operation goes straight into the send queue's chain. Not for a datagram.
  void hold(Transfer& operation) {
    if (!waiting_.empty() || !hold_simple(operation)) return push(operation);
    posted_.push(operation);
  }
  /// `push` and `flush`, but a simple operation goes straight to the adapter. Nor for a datagram.
  void post(Transfer& operation);

  /// Posts what there is room for, and completes what is finished.
  void flush();

  /// Follows each completion of the send queue.
  void on_retired() noexcept;
  /// What the operation of an unretired work request was.
  [[nodiscard]] FailedWorkRequest describe(std::uint64_t number) const noexcept;

  void cancel(Cancellation which) noexcept;

  /// Fails all that is left. The queue pair must be gone.
  void abort(error_code error) noexcept;

  /// Whether `flush` has work.
  [[nodiscard]] bool has_waiting() const noexcept {
    return !waiting_.empty() || sends_.holds_any();
  }
  [[nodiscard]] std::size_t waiting_operations() const noexcept { return waiting_.size(); }
  [[nodiscard]] std::size_t posted_operations() const noexcept { return posted_.size(); }
  [[nodiscard]] std::size_t pinned_bytes() const noexcept { return builder_.pinned_bytes(); }
  [[nodiscard]] bool has_posted(OperationKind kind) const noexcept {
    return (kinds_posted_ & bit_of(kind)) != 0;
  }

 private:
  WorkRequest& request(std::uint64_t number) noexcept { return requests_[number & ring_mask_]; }

  bool hold_simple(Transfer& operation);
  bool build_simple(Transfer& operation, ibv_send_wr& work, bool& wants_completion);
  template <OperationKind kind>
  bool build_simple(Transfer& operation, ibv_send_wr& work, bool& wants_completion);
  void post_held();
  void flush_waiting();
  bool add_request(Transfer& operation);
  [[nodiscard]] bool must_wait_for_fetches(const Transfer& operation) const noexcept;
  /// Tells whether the work request must have a completion of its own.
  bool count_request(Transfer& operation, OperationKind kind, std::size_t size) noexcept;
  void refuse(Transfer& operation, const Failure& failure) noexcept;
  void retire_one_by_one() noexcept;
  void count_success(Transfer& operation) noexcept;
  void complete_finished() noexcept;

  IoObject& owner_;
  SendQueue& sends_;
  WorkRequestBuilder builder_;
  Statistics& statistics_;
  std::optional<Failure>& latest_failure_;

  /// The first may be posted in part.
  OperationQueue<Transfer> waiting_;
  OperationQueue<Transfer> posted_;

  /// A ring, by the work requests' numbers. Those of simple operations need no entry.
  std::vector<WorkRequest> requests_;
  std::uint64_t ring_mask_;
  /// Trails `SendQueue::retired` until `on_retired`.
  std::uint64_t retired_ = 0;
  /// Taken and incomplete operations other than simple sends and writes.
  std::size_t others_in_flight_ = 0;
  std::uint32_t fetches_in_flight_ = 0;
  unsigned kinds_posted_ = 0;
};

}  // namespace asio_rdma::detail
