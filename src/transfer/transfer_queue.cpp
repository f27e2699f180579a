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

/// Work requests that go to the adapter in one call.
class TransferQueue::Chain {
 public:
  [[nodiscard]] bool empty() const noexcept { return draft_ == links_.data(); }
  [[nodiscard]] std::uint32_t room() const noexcept {
    return static_cast<std::uint32_t>(links_.data() + links_.size() - draft_);
  }

  /// Not initialised.
  ibv_send_wr& draft() noexcept { return draft_->work; }
  WorkRequestBuilder::ScatterGatherList& draft_list() noexcept { return draft_->list; }

  void keep_draft() noexcept {
    Link* const kept = draft_++;
    kept->work.next = reinterpret_cast<ibv_send_wr*>(draft_);
  }

  /// The last is always signalled, or nothing would ever report those before it.
  [[gnu::noinline]] void post(SendQueue& sends) {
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

[[gnu::noinline]] void TransferQueue::check(Transfer& operation) {
  if (const auto failure = failure_of([&] { builder_.check(operation); })) {
    refuse(operation, *failure);
  }
}

void TransferQueue::refuse(Transfer& operation, const Failure& failure) noexcept {
  operation.error = failure.code();
  refusal_ = failure;
}

[[gnu::flatten]] void TransferQueue::flush() {
  Chain chain;
  const auto post_chain = [&] {
    // A message may tell the peer that receive buffers are free, so those are posted first.
    owner_.engine().flush_held_batch();
    chain.post(sends_);
  };
  for (;;) {
    add_simple_requests(chain);
    if (chain.room() == 0) {
      post_chain();
      continue;
    }
    if (waiting_.empty()) break;
    Transfer& operation = waiting_.front();
    if (!operation.error && !add_request(operation, chain) && !operation.error) break;
    operation.is_taken = true;
    if (operation.error || operation.bytes_posted == operation.size) posted_.push(waiting_.pop());
  }
  if (!chain.empty()) post_chain();
  complete_finished();
}

void TransferQueue::add_simple_requests(Chain& chain) {
  const std::uint32_t most = std::min(sends_.free_slots(), chain.room());
  std::uint32_t count = 0;
  Transfer* last = nullptr;
  for (Transfer* operation = waiting_.empty() ? nullptr : &waiting_.front();
       operation != nullptr && operation->is_simple && count != most;
       operation = static_cast<Transfer*>(operation->next)) {
    ibv_send_wr& work = chain.draft();
    if (!builder_.build_simple(*operation, work, chain.draft_list()[0])) {
      operation->is_simple = false;
      break;
    }
    operation->is_taken = true;
    enlist(*operation, operation->size, work);
    chain.keep_draft();
    last = operation;
    ++count;
  }
  if (count != 0) posted_.take_front_of(waiting_, *last, count);
}

[[gnu::noinline]] bool TransferQueue::add_request(Transfer& operation, Chain& chain) {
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
  enlist(operation, next.size, work);
  chain.keep_draft();
  return true;
}

bool TransferQueue::must_wait_for_fetches(const Transfer& operation) const noexcept {
  // Not the adapter's fence: bytes that a read brings must be in place before they are copied.
  if (operation.options.fence && fetches_in_flight_ != 0) return true;
  return builder_.behaviour().excess_reads_deadlock && fetches(operation.kind) &&
         fetches_in_flight_ >= builder_.limits().read_depth;
}

void TransferQueue::enlist(Transfer& operation, std::size_t size, ibv_send_wr& work) noexcept {
  request(sends_.enlisted()).operation = &operation;
  // Signal every SEND: one can wait long in RNR retry, and would hide the completions before it.
  sends_.enlist(work, takes_a_receive(operation) || size > largest_unsignalled ||
                          sends_.unsignalled() >= most_unsignalled);
  ++operation.requests_in_flight;
  if (fetches(operation.kind)) ++fetches_in_flight_;
  kinds_posted_ |= bit_of(operation.kind);
}

[[gnu::flatten]] void TransferQueue::on_retired() noexcept {
  for (const std::uint64_t end = sends_.retired(); retired_ != end;) {
    WorkRequest& oldest = request(retired_++);
    Transfer& operation = *oldest.operation;
    builder_.finish(oldest);
    if (--operation.requests_in_flight != 0) sends_.note_partial_transfer();
    if (fetches(operation.kind)) {
      --fetches_in_flight_;
      sends_.confirm(retired_);
    }
  }
  complete_finished();
}

FailedWorkRequest TransferQueue::describe(std::uint64_t number) const noexcept {
  const Transfer& operation = *requests_[number & ring_mask_].operation;
  return {.kind = operation.kind,
          .size = operation.size,
          .remote = operation.remote,
          .takes_a_receive = takes_a_receive(operation)};
}

void TransferQueue::complete_finished() noexcept {
  while (!posted_.empty() && posted_.front().requests_in_flight == 0) {
    Transfer& operation = posted_.pop();
    if (!operation.error && !is_atomic(operation.kind)) {
      operation.result = operation.size;
      if (operation.kind == OperationKind::send) {
        ++statistics_.messages_sent;
        statistics_.bytes_sent += operation.size;
      } else if (operation.kind == OperationKind::write) {
        statistics_.bytes_written += operation.size;
      } else {
        statistics_.bytes_read += operation.size;
      }
    }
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
