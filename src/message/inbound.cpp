#include "message/inbound.hpp"

#include <asio_rdma/detail/asio.hpp>

#include "message/heap_message.hpp"

namespace asio_rdma::detail::messages {

void Inbound::serve_from_mailbox() noexcept {
  Transfer& receive = receives_.first_waiting();
  const std::uint32_t size = mailbox_.front_size();
  if (only_looks(receive, size)) return show(Shown::small_message, size, asio::error::message_size);

  if (receive.kind == OperationKind::receive_message) {
    Message& message = static_cast<MessageReceive&>(receive).result = mailbox_.move_front();
    if (!message) return show(Shown::small_message, size, asio::error::no_memory);
  } else {
    if (forbids_copy(link_, receive.segments, size)) {
      return show(Shown::small_message, size, error::adopted_memory);
    }
    mailbox_.copy_front(receive.segments);
    receive.result = size;
  }
  count_received(size);
  receives_.complete_first_waiting();
}

[[gnu::noinline]] std::byte* Inbound::allocate_for(Transfer& receive, std::uint32_t size) noexcept
    try {
  if (only_looks(receive, size)) return nullptr;
  Message& message = static_cast<MessageReceive&>(receive).result = mailbox_.make_message(size);
  return static_cast<std::byte*>(message.data().data());
} catch (const std::bad_alloc&) {
  return nullptr;
}

[[gnu::noinline]] void Inbound::serve_the_rest() noexcept {
  if (has_ended_) {
    while (is_dropping_ && mailbox_.size() != 0) mailbox_.drop_front();
    return receives_.fail_waiting(ending_);
  }
  while (Collector::Offer* const offer = collector_.answer()) {
    if (!receives_.has_waiting() || !serve_offer(*offer, receives_.first_waiting())) return;
  }
}

/// False if `receive` goes on waiting.
bool Inbound::serve_offer(Collector::Offer& offer, Transfer& receive) noexcept {
  error_code obstacle;
  if (only_looks(receive, offer.size)) {
    obstacle = asio::error::message_size;
  } else if (receive.kind == OperationKind::receive_message) {
    if (!allocate_message(static_cast<MessageReceive&>(receive), offer.size)) {
      obstacle = asio::error::no_memory;
    }
  } else if (lacks_key(link_, receive.segments, offer.size, Use::target)) {
    obstacle = error::adopted_memory;
  }

  if (!obstacle) {
    collector_.begin(offer);
    shown_ = Shown::nothing;
    return true;
  }
  // Handlers run in order, and `skip` means the first message.
  if (receives_.has_begun()) return false;
  shown_number_ = offer.number;
  show(Shown::offer, offer.size, obstacle);
  return true;
}

/// Completes the first receive, and leaves the message. `error` is for all but `async_next_size`.
[[gnu::noinline]] void Inbound::show(Shown what, std::uint64_t size, error_code error) noexcept {
  shown_ = what;
  Transfer& receive = receives_.first_waiting();
  if (receive.kind != OperationKind::next_size) return receives_.fail_first_waiting(error);
  receive.result = size;
  receives_.complete_first_waiting();
}

bool Inbound::skip() noexcept {
  switch (std::exchange(shown_, Shown::nothing)) {
    case Shown::nothing:
      return false;
    case Shown::small_message:
      mailbox_.drop_front();
      ++skipped_;
      break;
    case Shown::offer:
      // An offer that its sender has withdrawn meanwhile is gone already, which is as good.
      collector_.skip(shown_number_);
      break;
  }
  return true;
}

void Inbound::shut_down(error_code error) noexcept {
  collector_.stop_answering();
  shown_ = Shown::nothing;
  is_dropping_ = true;
  has_ended_ = true;
  ending_ = error;
  serve_the_rest();
}

void Inbound::end(error_code error) noexcept {
  mailbox_.forget_partial();
  collector_.drop_all();
  if (!std::exchange(has_ended_, true)) ending_ = error;
  advance();
}

}  // namespace asio_rdma::detail::messages
