#include "transfer/transfer_queue.hpp"

#include <array>
#include <bit>

namespace asio_rdma::detail {
namespace {

// Small one-sided work requests share a completion, but never so many that the pipeline runs dry.
constexpr std::uint32_t most_unsignalled = 15;
constexpr std::uint32_t largest_unsignalled = 4096;

bool is_transfer(OperationKind kind) noexcept {
  return kind == OperationKind::send || kind == OperationKind::write || fetches(kind);
}

}  // namespace

/// Work requests of any shape that go to the adapter in one call.
class TransferQueue::Chain {
 public:
  [[nodiscard]] bool empty() const noexcept { return draft_ == links_.data(); }
  [[nodiscard]] bool full() const noexcept { return draft_ == links_.data() + links_.size(); }

  /// Not initialised.
  ibv_send_wr& draft() noexcept { return draft_->work; }
  WorkRequestBuilder::ScatterGatherList& draft_list() noexcept { return draft_->list; }

  void keep_draft() noexcept {
    Link* const kept = draft_++;
    kept->work.next = reinterpret_cast<ibv_send_wr*>(draft_);
  }

  /// The last is always signalled, or nothing would ever report those before it.
  void post(SendQueue& sends) {
    ibv_send_wr& last = (std::exchange(draft_, links_.data()) - 1)->work;
    last.next = nullptr;
    sends.signal_last(last);
    sends.post(links_[0].work);
  }

 private:
  struct Link {
    ibv_send_wr work;
    WorkRequestBuilder::ScatterGatherList list;
  };

  std::array<Link, 32> links_;
  Link* draft_ = links_.data();
};

TransferQueue::TransferQueue(IoObject& owner, SendQueue& sends, WorkRequestBuilder builder,
                             Statistics& statistics, std::optional<Failure>& refusal)
    : owner_(owner),
      sends_(sends),
      builder_(std::move(builder)),
      statistics_(statistics),
      refusal_(refusal),
      requests_(std::bit_ceil(builder_.limits().send_depth)),
      ring_mask_(requests_.size() - 1) {}

void TransferQueue::post(Transfer& operation) {
  ibv_sge entry;
  ibv_send_wr work;
  work.next = nullptr;
  work.sg_list = &entry;
  work.num_sge = 1;
  if (has_waiting() || sends_.free_slots() == 0 || !enlist_simple(operation, work)) [[unlikely]] {
    push(operation);
    return flush();
  }
  posted_.push(operation);
  sends_.signal_last(work);
  // A message may tell the peer that receive buffers are free, so those are posted first.
  owner_.engine().flush_held_batch();
  sends_.post(work);
}

[[gnu::noinline]] void TransferQueue::flush() {
  if (!waiting_.empty()) flush_waiting();
  post_held();
}

void TransferQueue::post_held() {
  if (!sends_.holds_any()) return;
  owner_.engine().flush_held_batch();
  sends_.post_held();
}

bool TransferQueue::hold_simple(Transfer& operation) {
  ibv_send_wr* const work = sends_.next_to_hold();
  if (work == nullptr || !enlist_simple(operation, *work)) return false;
  sends_.hold();
  return true;
}

bool TransferQueue::enlist_simple(Transfer& operation, ibv_send_wr& work) {
  if (operation.kind == OperationKind::write)
    return enlist_simple<OperationKind::write>(operation, work);
  if (operation.kind == OperationKind::send)
    return enlist_simple<OperationKind::send>(operation, work);
  return operation.kind == OperationKind::read &&
         enlist_simple<OperationKind::read>(operation, work);
}

template <OperationKind kind>
bool TransferQueue::enlist_simple(Transfer& operation, ibv_send_wr& work) {
  if (!builder_.build_simple<kind>(operation, work)) return false;
  enlist(operation, kind, operation.size, work);
  if (kind == OperationKind::read) ++others_in_flight_;
  operation.is_simple = operation.is_taken = true;
  owner_.revoke_ticket(operation);
  return true;
}

[[gnu::noinline]] void TransferQueue::push(Transfer& operation) {
  waiting_.push(operation);
  if (const auto failure = failure_of([&] { builder_.check(operation); })) {
    refuse(operation, *failure);
  }
}

void TransferQueue::refuse(Transfer& operation, const Failure& failure) noexcept {
  operation.error = failure.code();
  refusal_ = failure;
}

[[gnu::noinline]] void TransferQueue::flush_waiting() {
  if (!waiting_.front().is_datagram) sends_.make_chain();
  Chain chain;
  const auto post_chain = [&] {
    owner_.engine().flush_held_batch();
    chain.post(sends_);
  };
  while (!waiting_.empty()) {
    Transfer& operation = waiting_.front();
    if (chain.full()) post_chain();
    if (!sends_.can_hold_more()) post_held();
    if (chain.empty() && !operation.is_taken && !operation.error && hold_simple(operation)) {
      posted_.push(waiting_.pop());
      continue;
    }
    post_held();
    if (!operation.error && !add_request(operation, chain) && !operation.error) break;
    if (!std::exchange(operation.is_taken, true)) ++others_in_flight_;
    if (operation.error || operation.bytes_posted == operation.size) posted_.push(waiting_.pop());
  }
  if (!chain.empty()) post_chain();
  complete_finished();
}

bool TransferQueue::add_request(Transfer& operation, Chain& chain) {
  if (sends_.free_slots() == 0 || must_wait_for_fetches(operation)) return false;
  // It has nothing to fetch, so it completes in its turn without the adapter.
  if (operation.kind == OperationKind::read && operation.size == 0 &&
      builder_.behaviour().empty_read_is_unsafe) {
    return true;
  }

  WorkRequest& next = request(sends_.enlisted());
  ibv_send_wr& work = chain.draft() = {};
  bool built = false;
  const auto failure =
      failure_of([&] { built = builder_.build(operation, next, work, chain.draft_list()); });
  if (failure) refuse(operation, *failure);
  if (!built) return false;
  next.operation = &operation;
  enlist(operation, operation.kind, next.size, work);
  chain.keep_draft();
  return true;
}

bool TransferQueue::must_wait_for_fetches(const Transfer& operation) const noexcept {
  // Not the adapter's fence: bytes that a read brings must be in place before they are copied.
  if (operation.options.fence && fetches_in_flight_ != 0) return true;
  return builder_.behaviour().excess_reads_deadlock && fetches(operation.kind) &&
         fetches_in_flight_ >= builder_.limits().read_depth;
}

void TransferQueue::enlist(Transfer& operation, OperationKind kind, std::size_t size,
                           ibv_send_wr& work) noexcept {
  // Signal every SEND: one can wait long in RNR retry, and would hide the completions before it.
  const bool takes_a_receive = kind == OperationKind::send || operation.options.immediate;
  sends_.enlist(work, takes_a_receive || size > largest_unsignalled ||
                          sends_.unsignalled() >= most_unsignalled);
  ++operation.requests_in_flight;
  if (fetches(kind)) ++fetches_in_flight_;
  kinds_posted_ |= bit_of(kind);
}

// A simple operation is one work request, so a run of them completes in one step.
void TransferQueue::on_retired() noexcept {
  const std::uint64_t count = sends_.retired() - retired_;
  if (count == 0 || others_in_flight_ != 0) [[unlikely]]
    return retire_one_by_one();
  retired_ += count;
  Transfer* last = &posted_.front();
  for (std::uint64_t left = count;; last = static_cast<Transfer*>(last->next)) {
    count_success(*last);
    if (--left == 0) break;
  }
  owner_.engine().queue_handlers(posted_, *last, count);
}

[[gnu::noinline]] void TransferQueue::retire_one_by_one() noexcept {
  for (complete_finished(); retired_ != sends_.retired(); complete_finished()) {
    Transfer& operation = posted_.empty() ? waiting_.front() : posted_.front();
    if (!operation.is_simple) builder_.finish(request(retired_));
    ++retired_;
    --operation.requests_in_flight;
    if (fetches(operation.kind)) {
      --fetches_in_flight_;
      sends_.confirm(retired_);
    }
  }
}

FailedWorkRequest TransferQueue::describe(std::uint64_t number) const noexcept {
  const Transfer* found = nullptr;
  std::uint64_t end = retired_;
  posted_.for_each([&](const Transfer& operation) {
    end += operation.requests_in_flight;
    if (found == nullptr && number < end) found = &operation;
  });
  const Transfer& operation = found != nullptr ? *found : waiting_.front();
  return {.kind = operation.kind,
          .size = operation.size,
          .remote = operation.remote,
          .takes_a_receive = takes_a_receive(operation)};
}

void TransferQueue::count_success(Transfer& operation) noexcept {
  operation.result = operation.size;
  if (operation.kind == OperationKind::write) {
    statistics_.bytes_written += operation.size;
  } else if (operation.kind == OperationKind::send) {
    ++statistics_.messages_sent;
    statistics_.bytes_sent += operation.size;
  } else {
    statistics_.bytes_read += operation.size;
  }
}

void TransferQueue::complete_finished() noexcept {
  while (!posted_.empty() && posted_.front().requests_in_flight == 0) {
    Transfer& operation = posted_.pop();
    if (!operation.is_simple || operation.kind == OperationKind::read) --others_in_flight_;
    if (!operation.error && !is_atomic(operation.kind)) count_success(operation);
    owner_.complete(operation);
  }
}

void TransferQueue::cancel(Cancellation which) noexcept {
  const auto cancel_if_untouched = [this](Transfer& operation) {
    if (operation.is_taken) return;
    waiting_.remove(operation);
    owner_.complete(operation, asio::error::operation_aborted);
  };
  if (which.only == nullptr) {
    waiting_.for_each(cancel_if_untouched);
  } else if (is_transfer(which.only->kind)) {
    cancel_if_untouched(static_cast<Transfer&>(*which.only));
  }
}

void TransferQueue::abort(error_code error) noexcept {
  posted_.append(waiting_);
  while (!posted_.empty()) {
    Transfer& operation = posted_.pop();
    owner_.complete(operation, operation.error ? operation.error : error);
  }
}

}  // namespace asio_rdma::detail
