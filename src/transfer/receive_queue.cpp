#include "transfer/receive_queue.hpp"

#include "memory/adopted_memory.hpp"
#include "transfer/segments.hpp"

namespace asio_rdma::detail {

void ReceiveQueue::push(Operation& operation) {
  if (!expects_messages_ || !unread_.empty() || AdoptedMemory::exists()) [[unlikely]]
    return push_and_match(operation);
  waiting_.push(operation);
}

[[gnu::noinline]] void ReceiveQueue::push_and_match(Operation& operation) {
  if (!end_ && pool_->count() == 0) return refuse(operation);
  if (AdoptedMemory::exists() && refuses_adopted(operation)) return;
  waiting_.push(operation);
  match();
}

[[gnu::noinline]] void ReceiveQueue::refuse(Operation& operation) {
  refusal_.emplace(asio::error::operation_not_supported,
                   "nothing can be received with a receive_depth of 0; to wait for the peer to "
                   "leave, use async_wait_disconnect");
  owner_.complete(operation, refusal_->code());
}

[[gnu::noinline]] bool ReceiveQueue::refuses_adopted(Operation& operation) {
  if (operation.kind != OperationKind::receive_copy ||
      !AdoptedMemory::overlaps(static_cast<Transfer&>(operation).segments)) {
    return false;
  }
  refusal_.emplace(error::adopted_memory, "async_receive copies, so the next message stays queued");
  owner_.complete(operation, refusal_->code());
  return true;
}

[[gnu::noinline]] void ReceiveQueue::keep(const ibv_wc& completion) {
  if (unread_.full()) unread_.set_capacity(2 * unread_.capacity() + 4);
  unread_.push_back(ReceivePool::arrival_of(completion));
  match();
}

void ReceiveQueue::on_arrival(const ibv_wc& completion) {
  const Arrival arrival = pool_->note_arrival(completion);
  ++statistics_.messages_received;
  statistics_.bytes_received += pool_->bytes_of(arrival).size();
  // Receives wait only while nothing is unread.
  if (waiting_.empty() || !hand_over(arrival)) [[unlikely]]
    keep(completion);
}

bool ReceiveQueue::hand_over(const Arrival& arrival) {
  Operation& operation = waiting_.front();
  if (operation.kind == OperationKind::receive_message) {
    pool_->lend(arrival, static_cast<OperationWith<Message>&>(operation).result);
  } else {
    auto& transfer = static_cast<Transfer&>(operation);
    const asio::mutable_buffer bytes = pool_->bytes_of(arrival);
    if (bytes.size() > transfer.size) return false;
    transfer.result = bytes.size();
    statistics_.bytes_copied += bytes.size();
    scatter_all(bytes, transfer.segments);
    pool_->post_again(arrival.buffer_index);
  }
  owner_.complete_quietly(waiting_.pop());
  return true;
}

void ReceiveQueue::match() {
  while (!waiting_.empty() && !unread_.empty()) {
    hand_over(unread_.front()) ? unread_.pop_front() : refuse_too_small();
  }
  if (!end_ || waiting_.empty()) return;
  reported_end_ = true;
  owner_.complete_all(waiting_, end_);
}

[[gnu::noinline]] void ReceiveQueue::refuse_too_small() {
  auto& operation = static_cast<Transfer&>(waiting_.pop());
  refusal_.emplace(asio::error::message_size,
                   "the next message has " + std::to_string(unread_.front().size) +
                       " bytes and the buffers " + std::to_string(operation.size) +
                       ", so it stays queued");
  owner_.complete(operation, refusal_->code());
}

std::optional<Message> ReceiveQueue::take() {
  std::optional<Message> message;
  if (!unread_.empty()) {
    pool_->lend(unread_.front(), message.emplace());
    unread_.pop_front();
  }
  return message;
}

void ReceiveQueue::cancel(Cancellation which) noexcept {
  owner_.cancel_in(waiting_, which, [](const Operation& each) {
    return each.kind == OperationKind::receive_copy || each.kind == OperationKind::receive_message;
  });
}

void ReceiveQueue::end(error_code error) {
  end_ = error;
  expects_messages_ = false;
  match();
}

void ReceiveQueue::drop() noexcept {
  owner_.complete_all(waiting_, asio::error::operation_aborted);
  end_ = asio::error::bad_descriptor;
  expects_messages_ = false;
  // A shared queue goes on without this connection.
  for (const Arrival& arrival : unread_) pool_->post_again(arrival.buffer_index);
  unread_.set_capacity(0);
  pool_.reset();
}

}  // namespace asio_rdma::detail
