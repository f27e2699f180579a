#include "transfer/receive_queue.hpp"

#include "memory/adopted_memory.hpp"
#include "transfer/segments.hpp"

namespace asio_rdma::detail {

void ReceiveQueue::push(Operation& operation) {
  if (!end_ && pool_->count() == 0) [[unlikely]]
    return refuse(operation);
  if (AdoptedMemory::exists() && refuses_adopted(operation)) [[unlikely]]
    return;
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

[[gnu::noinline]] void ReceiveQueue::keep(const Arrival& arrival) {
  if (unread_.full()) unread_.set_capacity(2 * unread_.capacity() + 4);
  unread_.push_back(arrival);
  match();
}

void ReceiveQueue::lend(const Arrival& arrival, Operation& operation) {
  pool_->lend(arrival, static_cast<OperationWith<Message>&>(operation).result);
  owner_.complete(operation);
}

void ReceiveQueue::on_arrival(const ibv_wc& completion) {
  const Arrival arrival = pool_->note_arrival(completion);
  ++statistics_.messages_received;
  statistics_.bytes_received += arrival.is_write ? 0 : arrival.size;
  // Receives wait only while nothing is unread.
  if (waiting_.empty() || waiting_.front().kind == OperationKind::receive_copy)
    return keep(arrival);
  lend(arrival, waiting_.pop());
}

void ReceiveQueue::match() {
  while (!waiting_.empty() && !unread_.empty()) {
    Operation& operation = waiting_.pop();
    if (operation.kind == OperationKind::receive_copy) {
      copy_out(static_cast<Transfer&>(operation));
    } else {
      lend(unread_.front(), operation);
      unread_.pop_front();
    }
  }
  if (!end_ || waiting_.empty()) return;
  reported_end_ = true;
  owner_.complete_all(waiting_, end_);
}

[[gnu::noinline]] void ReceiveQueue::copy_out(Transfer& operation) {
  const Arrival arrival = unread_.front();
  const asio::mutable_buffer bytes = pool_->bytes_of(arrival);
  if (bytes.size() > operation.size) {
    refusal_.emplace(asio::error::message_size,
                     "the next message has " + std::to_string(bytes.size()) +
                         " bytes and the buffers " + std::to_string(operation.size) +
                         ", so it stays queued");
    return owner_.complete(operation, refusal_->code());
  }
  scatter(static_cast<const std::byte*>(bytes.data()), bytes.size(), operation.segments, {});
  statistics_.bytes_copied += bytes.size();
  operation.result = bytes.size();
  unread_.pop_front();
  pool_->post_again(arrival.buffer_index);
  owner_.complete(operation, {});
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
  match();
}

void ReceiveQueue::drop() noexcept {
  owner_.complete_all(waiting_, asio::error::operation_aborted);
  end_ = asio::error::bad_descriptor;
  // A shared queue goes on without this connection.
  for (const Arrival& arrival : unread_) pool_->post_again(arrival.buffer_index);
  unread_.set_capacity(0);
  pool_.reset();
}

}  // namespace asio_rdma::detail
