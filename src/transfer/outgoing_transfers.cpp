#include "transfer/outgoing_transfers.hpp"

#include <bit>

namespace asio_rdma::detail {
namespace {

constexpr std::uint32_t largest_unsignalled = 4096;

bool is_transfer(OperationKind kind) noexcept {
  return kind == OperationKind::send || kind == OperationKind::write || fetches(kind);
}

}  // namespace

OutgoingTransfers::OutgoingTransfers(IoObject& owner, SendQueue& sends, WorkRequestBuilder builder,
                                     Statistics& statistics, std::optional<Failure>& latest_failure)
    : owner_(owner),
      sends_(sends),
      builder_(std::move(builder)),
      statistics_(statistics),
      latest_failure_(latest_failure),
      requests_(std::bit_ceil(builder_.limits().send_depth)),
      ring_mask_(requests_.size() - 1) {}

void OutgoingTransfers::post(Transfer& operation) {
  ibv_sge entry;
  ibv_send_wr work;
  work.sg_list = &entry;
  bool ignored = false;
  if (has_waiting() || sends_.free_slots() == 0 || !build_simple(operation, work, ignored)) {
    push(operation);
    return flush();
  }
  posted_.push(operation);
  // A message may tell the peer that receive buffers are free, so those are posted first.
  owner_.engine().flush_held_batch();
  sends_.post_alone(work, true);
}

[[gnu::noinline]] void OutgoingTransfers::flush() {
  if (!waiting_.empty()) flush_waiting();
  post_held();
}

void OutgoingTransfers::post_held() {
  if (!sends_.holds_any()) return;
  owner_.engine().flush_held_batch();
  // The last is always signalled, or nothing would ever report those before it.
  sends_.post_held(true);
}

bool OutgoingTransfers::hold_simple(Transfer& operation) {
  ibv_send_wr* const work = sends_.draft();
  bool wants_completion = false;
  if (work == nullptr || !build_simple(operation, *work, wants_completion)) return false;
  sends_.hold(wants_completion);
  return true;
}

bool OutgoingTransfers::build_simple(Transfer& operation, ibv_send_wr& work,
                                     bool& wants_completion) {
  using Kind = OperationKind;
  if (operation.kind == Kind::write)
    return build_simple<Kind::write>(operation, work, wants_completion);
  if (operation.kind == Kind::send)
    return build_simple<Kind::send>(operation, work, wants_completion);
  return operation.kind == Kind::read &&
         build_simple<Kind::read>(operation, work, wants_completion);
}

template <OperationKind kind>
bool OutgoingTransfers::build_simple(Transfer& operation, ibv_send_wr& work,
                                     bool& wants_completion) {
  if (!builder_.build_simple<kind>(operation, work)) return false;
  wants_completion = count_request(operation, kind, operation.size);
  if (kind == OperationKind::read) ++others_in_flight_;
  operation.is_simple = operation.is_taken = true;
  owner_.revoke_ticket(operation);
  return true;
}

[[gnu::noinline]] void OutgoingTransfers::push(Transfer& operation) {
  waiting_.push(operation);
  if (const auto failure = failure_of([&] { builder_.check(operation); })) {
    refuse(operation, *failure);
  }
}

void OutgoingTransfers::refuse(Transfer& operation, const Failure& failure) noexcept {
  operation.error = failure.code();
  latest_failure_ = failure;
}

[[gnu::noinline]] void OutgoingTransfers::flush_waiting() {
  if (const auto failure = failure_of([this] { sends_.make_chain(); })) {
    waiting_.for_each([&](Transfer& operation) { refuse(operation, *failure); });
  }
  while (!waiting_.empty()) {
    Transfer& operation = waiting_.front();
    if (!sends_.can_hold_more()) post_held();
    if (!operation.is_taken && !operation.error && !operation.is_datagram &&
        hold_simple(operation)) {
      posted_.push(waiting_.pop());
      continue;
    }
    if (!operation.error && !add_request(operation) && !operation.error) break;
    if (!std::exchange(operation.is_taken, true)) ++others_in_flight_;
    if (operation.error || operation.bytes_posted == operation.size) posted_.push(waiting_.pop());
  }
  complete_finished();
}

bool OutgoingTransfers::add_request(Transfer& operation) {
  if (sends_.free_slots() == 0 || must_wait_for_fetches(operation)) return false;
  // It has nothing to fetch, so it completes in its turn without the adapter.
  if (operation.kind == OperationKind::read && operation.size == 0 &&
      builder_.behaviour().empty_read_is_unsafe) {
    return true;
  }

  WorkRequest& next = request(sends_.enlisted());
  bool built = false;
  const auto failure =
      failure_of([&] { built = builder_.build(operation, next, *sends_.draft()); });
  if (failure) refuse(operation, *failure);
  if (!built) return false;
  next.operation = &operation;
  sends_.hold(count_request(operation, operation.kind, next.size));
  return true;
}

bool OutgoingTransfers::must_wait_for_fetches(const Transfer& operation) const noexcept {
  // Not the adapter's fence: bytes that a read brings must be in place before they are copied.
  if (operation.options.fence && fetches_in_flight_ != 0) return true;
  return builder_.behaviour().excess_reads_deadlock && fetches(operation.kind) &&
         fetches_in_flight_ >= builder_.limits().read_depth;
}

bool OutgoingTransfers::count_request(Transfer& operation, OperationKind kind,
                                      std::size_t size) noexcept {
  ++operation.requests_in_flight;
  if (fetches(kind)) ++fetches_in_flight_;
  kinds_posted_ |= bit_of(kind);
  // A SEND can wait long in RNR retry, and would hide the completions before it.
  return kind == OperationKind::send || operation.options.immediate || size > largest_unsignalled;
}

// A simple operation is one work request, so a run of them completes in one step.
void OutgoingTransfers::on_retired() noexcept {
  const std::uint64_t count = sends_.retired() - retired_;
  if (count == 0 || others_in_flight_ != 0) return retire_one_by_one();
  retired_ += count;
  Transfer* last = &posted_.front();
  for (std::uint64_t left = count;; last = static_cast<Transfer*>(last->next)) {
    count_success(*last);
    if (--left == 0) break;
  }
  owner_.engine().queue_handlers(posted_, *last, count);
}

[[gnu::noinline]] void OutgoingTransfers::retire_one_by_one() noexcept {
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

FailedWorkRequest OutgoingTransfers::describe(std::uint64_t number) const noexcept {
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

void OutgoingTransfers::count_success(Transfer& operation) noexcept {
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

void OutgoingTransfers::complete_finished() noexcept {
  while (!posted_.empty() && posted_.front().requests_in_flight == 0) {
    Transfer& operation = posted_.pop();
    if (!operation.is_simple || operation.kind == OperationKind::read) --others_in_flight_;
    if (!operation.error && !is_atomic(operation.kind)) count_success(operation);
    owner_.complete(operation);
  }
}

void OutgoingTransfers::cancel(Cancellation which) noexcept {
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

void OutgoingTransfers::abort(error_code error) noexcept {
  posted_.append(waiting_);
  while (!posted_.empty()) {
    Transfer& operation = posted_.pop();
    owner_.complete(operation, operation.error ? operation.error : error);
  }
}

}  // namespace asio_rdma::detail
