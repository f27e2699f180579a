#pragma once

#include <optional>
#include <vector>

#include "engine/io_object.hpp"
#include "engine/work_id.hpp"
#include "transfer/failed_request.hpp"
#include "transfer/request_builder.hpp"
#include "verbs/queue_pair.hpp"

namespace asio_rdma::detail {

/// A connection's sends, writes, reads and atomics, from their start to their completion, in order.
///
/// It counts the adapter's slots itself: a slot is free only once a completion at or after it has
/// been polled. Software devices free them sooner, and would hide a miscount.
class SendQueue {
 public:
  /// Hears why an operation was refused. The connection is not harmed.
  using RefusalReport = std::optional<Failure>;

  SendQueue(IoObject& owner, verbs::QueuePair& queue_pair, WorkId id, RequestBuilder builder,
            std::size_t depth, Statistics& statistics, RefusalReport& refusal);

  /// Queues it. One that is refused still completes in its turn.
  void push(Transfer& operation) {
    operation.is_plain = builder_.is_plain(operation);
    if (!operation.is_plain) check(operation);
    waiting_.push(operation);
  }
  void allow_plain_operations() noexcept { builder_.allow_plain_operations(); }

  /// Posts what there is room for, and completes what is finished. Throws if the adapter refuses.
  void flush();

  /// Posts an empty request that the peer's adapter answers. It has a slot of its own.
  void post_probe(bool as_read);

  void on_success(std::uint32_t index) noexcept;
  FailedRequest on_failure(std::uint32_t index, ibv_wc_status status) noexcept;

  void cancel(Cancellation which) noexcept;

  /// Fails all that is left, and tells whether there was any. The queue pair must be gone.
  bool abort(error_code error) noexcept;

  [[nodiscard]] bool has_waiting() const noexcept { return !waiting_.empty(); }
  [[nodiscard]] bool has_in_flight() const noexcept { return in_flight_ != 0; }
  [[nodiscard]] bool has_probe_in_flight() const noexcept { return probe_in_flight_; }
  [[nodiscard]] bool is_idle() const noexcept { return !has_waiting() && !has_in_flight(); }
  [[nodiscard]] std::size_t waiting_operations() const noexcept { return waiting_.size(); }
  [[nodiscard]] std::size_t posted_operations() const noexcept { return posted_.size(); }
  /// This and `answers` count only the requests that had a completion of their own.
  [[nodiscard]] std::uint64_t requests_retired() const noexcept { return retired_; }
  /// Completed requests, other than probes, that the peer's adapter is known to have answered.
  [[nodiscard]] std::uint64_t answers() const noexcept { return answers_; }
  /// Whether something has completed that may not have reached the peer. Only on iWARP.
  [[nodiscard]] bool has_unconfirmed() const noexcept { return unconfirmed_; }
  /// How many operations those are, less the ones that a message from the peer has followed.
  [[nodiscard]] std::size_t unanswered() const noexcept { return unanswered_; }
  /// All that has completed is known to have arrived.
  void confirm() noexcept {
    unconfirmed_ = false;
    unanswered_ = 0;
  }
  void note_message_from_peer() noexcept { unanswered_ = 0; }
  [[nodiscard]] bool has_posted(OperationKind kind) const noexcept {
    return (tally_.kinds & bit_of(kind)) != 0;
  }
  [[nodiscard]] bool has_posted_anything() const noexcept { return tally_.kinds != 0; }
  /// Of the oldest request in flight. Nothing for a probe.
  [[nodiscard]] std::optional<OperationKind> oldest_kind() const noexcept;

 private:
  class Chain;

  /// What each request changes as it is posted.
  struct Tally {
    std::uint32_t next_slot = 0;
    std::uint32_t unsignalled = 0;
    std::uint32_t fetches_in_flight = 0;
    unsigned kinds = 0;
  };

  [[nodiscard]] std::uint32_t after(std::uint32_t slot) const noexcept {
    return slot + 1 == slots_ ? 0 : slot + 1;
  }
  /// One slot is the probe's.
  [[nodiscard]] std::uint32_t free_slots() const noexcept {
    return (probe_in_flight_ ? slots_ : slots_ - 1) - in_flight_;
  }

  void check(Transfer& operation);
  void add_plain_requests(Chain& chain);
  bool add_request(Transfer& operation, Chain& chain);
  void enlist(Transfer& operation, std::size_t size, ibv_send_wr& work, Tally& tally) noexcept;
  void refuse(Transfer& operation, const Failure& failure) noexcept;
  void retire_before(std::uint32_t index) noexcept;
  void retire_done() noexcept;
  void retire_oldest() noexcept;
  void complete_finished() noexcept;

  IoObject& owner_;
  verbs::QueuePair& queue_pair_;
  WorkId id_;
  RequestBuilder builder_;
  Statistics& statistics_;
  RefusalReport& refusal_;

  /// The first may be posted in part.
  OperationQueue<Transfer> waiting_;
  OperationQueue<Transfer> posted_;

  /// A ring with one entry for each of the adapter's slots.
  std::vector<Request> requests_;
  std::uint32_t slots_;
  std::uint32_t most_unsignalled_;
  std::uint32_t oldest_ = 0;
  std::uint32_t in_flight_ = 0;
  Tally tally_;
  std::uint64_t retired_ = 0;
  std::uint64_t answers_ = 0;
  std::size_t unanswered_ = 0;
  bool probe_in_flight_ = false;
  bool probe_is_read_ = false;
  bool unconfirmed_ = false;
};

}  // namespace asio_rdma::detail
