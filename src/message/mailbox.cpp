#include "message/mailbox.hpp"

#include <bit>

namespace asio_rdma::detail::messages {

Mailbox::Mailbox(Framer& framer, const Terms& terms, std::uint16_t window)
    : framer_(framer),
      terms_(terms),
      frames_(std::bit_ceil(max_posted_receives(window))),
      mask_(static_cast<std::uint32_t>(frames_.size() - 1)) {}

[[gnu::noinline]] void Mailbox::on_more(const Header& header, std::uint32_t buffer,
                                        std::span<std::byte> payload) {
  if (missing_ == 0) violate("it sent MORE without FIRST");
  if (header.length != payload.size()) {
    violate("it sent a frame of the wrong length {}", header.length);
  }
  add(buffer, payload, missing_);
  if (spill_room_.size() != 0) spill();
}

Message Mailbox::move_front() noexcept try {
  const std::uint32_t size = front_size();
  if (spilled_.empty()) {
    Message message = blocks_.make(size);
    const asio::mutable_buffer room = message.data();
    copy_front({&room, 1});
    return message;
  }
  Message message = std::move(spilled_.front());
  spilled_.pop_front();
  ++taken_;
  framer_.free_window(terms_.units_for(size));
  return message;
} catch (const std::bad_alloc&) {
  return {};
}

[[gnu::noinline]] void Mailbox::forget_partial() noexcept {
  if (std::exchange(missing_, 0) == 0) return;
  if (std::exchange(spill_room_, {}).size() != 0) {
    spilled_.pop_back();
    first_of_arriving_ = first_;
  }
  while (end_ != first_of_arriving_) framer_.release(frames_[--end_ & mask_].buffer);
}

[[gnu::noinline]] bool Mailbox::spill() noexcept try {
  for (; first_ != end_; ++first_) {
    const Frame& frame = frames_[first_ & mask_];
    if (spill_room_.size() == 0)
      spill_room_ = spilled_.emplace_back(blocks_.make(frame.rest)).data();
    spill_room_ += asio::buffer_copy(spill_room_, asio::const_buffer(frame.payload, frame.size));
    framer_.release(frame.buffer);
  }
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace asio_rdma::detail::messages
