#include "transfer/receive_matcher.hpp"

#include "memory/adopted_memory.hpp"

namespace asio_rdma::detail {

void ReceiveMatcher::push(Operation& operation) {
  if (!expects_messages_ || !unread_.empty() || AdoptedMemory::exists())
    return push_and_match(operation);
  waiting_.push(operation);
}

[[gnu::noinline]] void ReceiveMatcher::push_and_match(Operation& operation) {
  if (!end_ && pool_->count() == 0) return refuse(operation);
  if (AdoptedMemory::exists() && refuses_adopted(operation)) return;
  waiting_.push(operation);
  match();
}

[[gnu::noinline]] void ReceiveMatcher::refuse(Operation& operation) {
  latest_failure_.emplace(
      asio::error::operation_not_supported,
      "nothing can be received with a receive_depth of 0; to wait for the peer to "
      "leave, use async_wait_disconnect");
  owner_.complete(operation, latest_failure_->code());
}

[[gnu::noinline]] bool ReceiveMatcher::refuses_adopted(Operation& operation) {
  if (operation.kind != OperationKind::receive_copy ||
      !AdoptedMemory::overlaps(static_cast<Transfer&>(operation).segments)) {
    return false;
  }
  latest_failure_.emplace(error::adopted_memory,
                          "async_receive copies, so the next message stays queued");
  owner_.complete(operation, latest_failure_->code());
  return true;
}

[[gnu::noinline]] void ReceiveMatcher::keep(const ibv_wc& completion) {
  if (unread_.full()) unread_.set_capacity(2 * unread_.capacity() + 4);
  unread_.push_back(ReceivePool::arrival_of(completion));
  match();
}

void ReceiveMatcher::on_arrival(const ibv_wc& completion) {
  ReceivePool& pool = *pool_;
  const Arrival arrival = pool.note_arrival(completion);
  const asio::mutable_buffer bytes = pool.bytes_of(arrival);
  ++statistics_.messages_received;
  statistics_.bytes_received += bytes.size();
  // Receives wait only while nothing is unread.
  if (waiting_.empty()) return keep(completion);
  if (waiting_.front().kind == OperationKind::receive_message) return lend(completion);
  if (!copy_out(bytes)) return keep(completion);
  pool.post_again(arrival.buffer_index);
}

[[gnu::noinline, gnu::flatten]] void ReceiveMatcher::lend(const ibv_wc& completion) {
  lend(ReceivePool::arrival_of(completion));
}

void ReceiveMatcher::lend(const Arrival& arrival) {
  auto& operation = static_cast<OperationWith<Message>&>(waiting_.pop());
  pool_->lend(arrival, operation.result);
  owner_.complete_quietly(operation);
}

bool ReceiveMatcher::copy_out(asio::const_buffer bytes) {
  auto& operation = static_cast<Transfer&>(waiting_.front());
  if (bytes.size() > operation.size) return false;
  operation.result = bytes.size();
  statistics_.bytes_copied += bytes.size();
  owner_.complete_quietly(waiting_.pop());
  SegmentCursor(operation.segments).copy_in(bytes);
  return true;
}

void ReceiveMatcher::match() {
  while (!waiting_.empty() && !unread_.empty()) {
    const Arrival arrival = unread_.front();
    if (waiting_.front().kind == OperationKind::receive_message) {
      lend(arrival);
    } else if (copy_out(pool_->bytes_of(arrival))) {
      pool_->post_again(arrival.buffer_index);
    } else {
      refuse_too_small();
      continue;
    }
    unread_.pop_front();
  }
  if (!end_ || waiting_.empty()) return;
  owner_.complete_all(waiting_, end_);
}

[[gnu::noinline]] void ReceiveMatcher::refuse_too_small() {
  auto& operation = static_cast<Transfer&>(waiting_.pop());
  latest_failure_.emplace(asio::error::message_size,
                          "the next message has " + std::to_string(unread_.front().size) +
                              " bytes and the buffers " + std::to_string(operation.size) +
                              ", so it stays queued");
  owner_.complete(operation, latest_failure_->code());
}

std::optional<Message> ReceiveMatcher::take() {
  std::optional<Message> message;
  if (!unread_.empty()) {
    pool_->lend(unread_.front(), message.emplace());
    unread_.pop_front();
  }
  return message;
}

void ReceiveMatcher::cancel(Cancellation which) noexcept {
  owner_.cancel_in(waiting_, which, [](const Operation& each) {
    return each.kind == OperationKind::receive_copy || each.kind == OperationKind::receive_message;
  });
}

void ReceiveMatcher::end(error_code error) {
  end_ = error;
  expects_messages_ = false;
  match();
}

void ReceiveMatcher::drop() noexcept {
  owner_.complete_all(waiting_, asio::error::operation_aborted);
  end_ = asio::error::bad_descriptor;
  expects_messages_ = false;
  // A shared queue goes on without this connection.
  for (const Arrival& arrival : unread_) pool_->post_again(arrival.buffer_index);
  unread_.set_capacity(0);
  pool_.reset();
}

}  // namespace asio_rdma::detail
