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
  [[nodiscard]] bool empty() const noexcept { return draft_ == links_.data(); }
  [[nodiscard]] std::uint32_t room() const noexcept {
    return static_cast<std::uint32_t>(links_.data() + links_.size() - draft_);
  }

  /// Not initialised.
  ibv_send_wr& draft() noexcept { return draft_->work; }
  RequestBuilder::SegmentList& draft_list() noexcept { return draft_->list; }

  void keep_draft() noexcept {
    Link* const kept = draft_++;
    kept->work.next = reinterpret_cast<ibv_send_wr*>(draft_);
  }

  /// The last is always signalled, or nothing would ever report those before it.
  [[gnu::noinline]] void post(verbs::QueuePair& queue_pair) {
    ibv_send_wr& last = (std::exchange(draft_, links_.data()) - 1)->work;
    last.next = nullptr;
    last.send_flags |= IBV_SEND_SIGNALED;
    queue_pair.post_send(links_[0].work);
  }

 private:
  struct Link {
    ibv_send_wr work;
    RequestBuilder::SegmentList list;
  };

  std::array<Link, 32> links_;
  Link* draft_ = links_.data();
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
      requests_(depth + 1),
      slots_(static_cast<std::uint32_t>(depth + 1)),
      // Soft-iWARP completes out of order, and goes on reading an unsignalled request's bytes.
      most_unsignalled_(builder_.is_iwarp() ? 0 : most_unsignalled) {}

[[gnu::noinline]] void SendQueue::check(Transfer& operation) {
  try {
    builder_.check(operation);
  } catch (const Failure& failure) {
    refuse(operation, failure);
  }
}

void SendQueue::refuse(Transfer& operation, const Failure& failure) noexcept {
  operation.error = failure.code();
  refusal_ = failure;
}

[[gnu::flatten]] void SendQueue::flush() {
  Chain chain;
  const auto post_chain = [&] {
    tally_.unsignalled = 0;
    // What is sent may tell the peer that those buffers are free.
    owner_.engine().post_held_batch();
    chain.post(queue_pair_);
  };
  for (;;) {
    add_plain_requests(chain);
    if (chain.room() == 0) {
      post_chain();
      continue;
    }
    if (waiting_.empty()) break;
    Transfer& operation = waiting_.front();
    if (!operation.error && !add_request(operation, chain) && !operation.error) break;
    if (operation.error || operation.bytes_posted == operation.size) posted_.push(waiting_.pop());
  }
  if (!chain.empty()) post_chain();
  complete_finished();
}

// The counters are local, since the compiler must assume that any store changes a member.
void SendQueue::add_plain_requests(Chain& chain) {
  const std::uint32_t most = std::min(free_slots(), chain.room());
  Tally tally = tally_;
  std::uint32_t count = 0;
  Transfer* last = nullptr;
  for (Transfer* operation = waiting_.empty() ? nullptr : &waiting_.front();
       operation != nullptr && operation->is_plain && count != most;
       operation = static_cast<Transfer*>(operation->next)) {
    ibv_send_wr& work = chain.draft();
    if (!builder_.build_plain(*operation, work, chain.draft_list()[0])) {
      operation->is_plain = false;
      break;
    }
    enlist(*operation, operation->size, work, tally);
    chain.keep_draft();
    last = operation;
    ++count;
  }
  if (count == 0) return;
  tally_ = tally;
  in_flight_ += count;
  assert(in_flight_ <= slots_);
  posted_.take_front_of(waiting_, *last, count);
}

[[gnu::noinline]] bool SendQueue::add_request(Transfer& operation, Chain& chain) {
  // Not the adapter's fence: bytes that a read brings must be in place before they are copied.
  if (free_slots() == 0 || (operation.options.fence && tally_.fetches_in_flight != 0)) return false;

  Request& request = requests_[tally_.next_slot];
  ibv_send_wr& work = chain.draft() = {};
  try {
    if (!builder_.build(operation, request, work, chain.draft_list())) return false;
  } catch (const Failure& failure) {
    refuse(operation, failure);
    return false;
  }
  enlist(operation, request.size, work, tally_);
  chain.keep_draft();
  ++in_flight_;
  assert(in_flight_ <= slots_);
  return true;
}

void SendQueue::enlist(Transfer& operation, std::size_t size, ibv_send_wr& work,
                       Tally& tally) noexcept {
  requests_[tally.next_slot].operation = &operation;
  work.wr_id = id_.for_send(tally.next_slot);
  tally.next_slot = after(tally.next_slot);

  // What takes a receive may wait long for it, and must not hold back the news of its own progress.
  if (takes_a_receive(operation) || size > largest_unsignalled ||
      ++tally.unsignalled > most_unsignalled_) {
    work.send_flags |= IBV_SEND_SIGNALED;
    tally.unsignalled = 0;
  }
  ++operation.requests_in_flight;
  if (fetches(operation.kind)) ++tally.fetches_in_flight;
  tally.kinds |= bit_of(operation.kind);
}

void SendQueue::post_probe(bool as_read) {
  assert(!probe_in_flight_);
  Transfer probe;
  probe.kind = as_read ? OperationKind::read : OperationKind::write;
  const std::uint32_t index = std::exchange(tally_.next_slot, after(tally_.next_slot));
  Chain chain;
  ibv_send_wr& work = chain.draft() = {};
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

[[gnu::flatten]] void SendQueue::on_success(std::uint32_t index) noexcept {
  retire_before(index);
  requests_[index].done = true;
  retire_done();
}

FailedRequest SendQueue::on_failure(std::uint32_t index, ibv_wc_status status) noexcept {
  retire_before(index);
  retire_done();
  const Transfer* operation = requests_[index].operation;
  if (operation == nullptr) return {.status = status};
  return {.status = status,
          .kind = operation->kind,
          .size = operation->size,
          .remote = operation->remote};
}

// On InfiniBand and RoCE, a completion vouches for all requests before it.
void SendQueue::retire_before(std::uint32_t index) noexcept {
  if (builder_.is_iwarp()) return;
  while (oldest_ != index) retire_oldest();
}

void SendQueue::retire_done() noexcept {
  while (std::exchange(requests_[oldest_].done, false)) {
    const Transfer* const operation = requests_[oldest_].operation;
    retire_oldest();
    // On iWARP only what fetches is answered by the peer. Elsewhere all is.
    if (operation != nullptr) {
      unconfirmed_ = builder_.is_iwarp() && !fetches(operation->kind);
      answers_ += unconfirmed_ ? 0U : 1U;
      unanswered_ += operation->requests_in_flight == 0 ? 1U : 0U;
    } else {
      unconfirmed_ = unconfirmed_ && !probe_is_read_;
    }
    if (!unconfirmed_) confirm();
    ++retired_;
  }
  complete_finished();
}

void SendQueue::retire_oldest() noexcept {
  assert(in_flight_ != 0);
  Request& request = requests_[oldest_];
  if (Transfer* const operation = request.operation) [[likely]] {
    builder_.finish(request);
    --operation->requests_in_flight;
    if (fetches(operation->kind)) --tally_.fetches_in_flight;
  } else {
    probe_in_flight_ = false;
  }
  oldest_ = after(oldest_);
  --in_flight_;
}

[[gnu::noinline]] void SendQueue::complete_finished() noexcept {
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
