#include "transfer/send_queue.hpp"

#include <array>
#include <cassert>

#include "engine/engine.hpp"

namespace asio_rdma::detail {
namespace {

// Small one-sided requests share a completion, but never so many that the pipeline runs dry.
constexpr std::uint32_t most_unsignalled = 15;
constexpr std::uint32_t largest_unsignalled = 4096;

}  // namespace

/// Requests that go to the adapter in one call.
class SendQueue::Chain {
 public:
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] bool full() const noexcept { return size_ == capacity; }

  ibv_send_wr& draft() noexcept { return works_[size_] = {}; }
  RequestBuilder::SegmentList& draft_list() noexcept { return lists_[size_]; }

  void keep_draft() noexcept {
    if (size_ != 0) works_[size_ - 1].next = &works_[size_];
    ++size_;
  }

  /// The last is always signalled, or nothing would ever report those before it.
  void post(verbs::QueuePair& queue_pair) {
    works_[std::exchange(size_, 0) - 1].send_flags |= IBV_SEND_SIGNALED;
    queue_pair.post_send(works_[0]);
  }

 private:
  static constexpr std::size_t capacity = 32;

  std::array<ibv_send_wr, capacity> works_;
  std::array<RequestBuilder::SegmentList, capacity> lists_;
  std::size_t size_ = 0;
};

SendQueue::SendQueue(IoObject& owner, verbs::QueuePair& queue_pair, WorkId id,
                     RequestBuilder builder, std::size_t depth, Statistics& statistics,
                     RefusalReport& refusal)
    : owner_(owner),
      queue_pair_(queue_pair),
      id_(id),
      builder_(std::move(builder)),
      statistics_(statistics),
      refusal_(refusal),
      requests_(depth + 1) {}

void SendQueue::push(Transfer& operation) {
  try {
    builder_.check(operation);
  } catch (const Failure& failure) {
    refuse(operation, failure);
  }
  waiting_.push(operation);
}

void SendQueue::refuse(Transfer& operation, const Failure& failure) noexcept {
  operation.error = failure.code();
  refusal_ = failure;
}

void SendQueue::flush() {
  Chain chain;
  const auto post_chain = [&] {
    unsignalled_ = 0;
    // What is sent may tell the peer that those buffers are free.
    owner_.engine().post_held_batch();
    chain.post(queue_pair_);
  };
  while (!waiting_.empty()) {
    Transfer& operation = waiting_.front();
    if (!operation.error && !add_request(operation, chain) && !operation.error) break;
    if (operation.error || operation.bytes_posted == operation.size) posted_.push(waiting_.pop());
    if (chain.full()) post_chain();
  }
  if (!chain.empty()) post_chain();
  complete_finished();
}

bool SendQueue::add_request(Transfer& operation, Chain& chain) {
  if (in_flight_ - (probe_in_flight_ ? 1 : 0) == requests_.size() - 1) return false;
  // Not the adapter's fence: bytes that a read brings must be in place before they are copied.
  if (operation.options.fence && fetches_in_flight_ != 0) return false;

  const std::uint32_t index = wrap(oldest_ + in_flight_);
  Request& request = requests_[index];
  ibv_send_wr& work = chain.draft();
  try {
    if (!builder_.build(operation, request, work, chain.draft_list())) return false;
  } catch (const Failure& failure) {
    refuse(operation, failure);
    return false;
  }
  request.operation = &operation;
  work.wr_id = id_.for_send(index);

  // Soft-iWARP completes out of order, and goes on reading the bytes of an unsignalled request.
  // What takes a receive may wait long for it, and must not hold back the news of its own progress.
  if (builder_.is_iwarp() || takes_a_receive(operation) || request.size > largest_unsignalled ||
      ++unsignalled_ > most_unsignalled) {
    work.send_flags |= IBV_SEND_SIGNALED;
    unsignalled_ = 0;
  }
  chain.keep_draft();

  ++in_flight_;
  assert(in_flight_ <= requests_.size());
  ++operation.requests_in_flight;
  fetches_in_flight_ += fetches(operation.kind) ? 1U : 0U;
  kinds_posted_ |= bit_of(operation.kind);
  return true;
}

void SendQueue::post_probe(bool as_read) {
  assert(!probe_in_flight_);
  Transfer probe;
  probe.kind = as_read ? OperationKind::read : OperationKind::write;
  const std::uint32_t index = wrap(oldest_ + in_flight_);
  Chain chain;
  ibv_send_wr& work = chain.draft();
  builder_.build(probe, requests_[index], work, chain.draft_list());
  requests_[index].operation = nullptr;
  work.wr_id = id_.for_send(index);
  chain.keep_draft();

  ++in_flight_;
  probe_in_flight_ = true;
  probe_is_read_ = as_read;
  ++statistics_.probes_sent;
  chain.post(queue_pair_);
}

void SendQueue::on_success(std::uint32_t index) noexcept {
  mark_done_before(index);
  requests_[index].done = true;
  retire();
}

FailedRequest SendQueue::on_failure(std::uint32_t index, ibv_wc_status status) noexcept {
  mark_done_before(index);
  retire();
  const Transfer* operation = requests_[index].operation;
  if (operation == nullptr) return {.status = status};
  return {.status = status,
          .kind = operation->kind,
          .size = operation->size,
          .remote = operation->remote};
}

// On InfiniBand and RoCE, a completion vouches for all requests before it.
void SendQueue::mark_done_before(std::uint32_t index) noexcept {
  if (builder_.is_iwarp()) return;
  for (std::uint32_t earlier = oldest_; earlier != index; earlier = wrap(earlier + 1)) {
    requests_[earlier].done = true;
  }
}

void SendQueue::retire() noexcept {
  while (std::exchange(requests_[oldest_].done, false)) {
    Request& request = requests_[oldest_];
    if (Transfer* operation = request.operation) {
      builder_.finish(request);
      --operation->requests_in_flight;
      const bool fetched = fetches(operation->kind);
      fetches_in_flight_ -= fetched ? 1U : 0U;
      unconfirmed_ = builder_.is_iwarp() && !fetched;
      answers_ += unconfirmed_ ? 0U : 1U;
      unanswered_ += operation->requests_in_flight == 0 ? 1U : 0U;
    } else {
      probe_in_flight_ = false;
      unconfirmed_ = unconfirmed_ && !probe_is_read_;
    }
    if (!unconfirmed_) confirm();
    oldest_ = wrap(oldest_ + 1);
    --in_flight_;
    ++retired_;
  }
  complete_finished();
}

void SendQueue::complete_finished() noexcept {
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
    owner_.complete(operation, operation.error);
  }
}

void SendQueue::cancel(Cancellation which) noexcept {
  const auto can_go = [&](const Transfer& each) {
    return which.selects(each) && each.bytes_posted == 0;
  };
  while (Transfer* operation = waiting_.extract(can_go)) {
    owner_.complete(*operation, asio::error::operation_aborted);
    if (which.key != nullptr) break;
  }
}

bool SendQueue::abort(error_code error) noexcept {
  posted_.append(waiting_);
  const bool any = !posted_.empty();
  while (!posted_.empty()) {
    Transfer& operation = posted_.pop();
    owner_.complete(operation, operation.error ? operation.error : error);
  }
  return any;
}

std::optional<OperationKind> SendQueue::oldest_kind() const noexcept {
  const Transfer* operation = requests_[oldest_].operation;
  return operation != nullptr ? std::optional(operation->kind) : std::nullopt;
}

}  // namespace asio_rdma::detail
