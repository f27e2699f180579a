#include "message/outbound.hpp"

#include <asio_rdma/detail/asio.hpp>
#include <limits>

namespace asio_rdma::detail::messages {

void Outbound::send_all() noexcept {
  if ((sends_.has_begun() || !withdrawals_.empty()) && !continue_begun()) return;

  while (sends_.has_waiting()) {
    Transfer& send = sends_.first_waiting();
    if (send.size <= terms_.max_eager_size && !framer_.link().has_adopted(send.segments)) {
      // It must not overtake an open offer.
      if (!offers_.empty() || !send_eagerly(send)) return;
    } else if (send.size > terms_.max_message_size) {
      sends_.fail_first_waiting(asio::error::message_size);
    } else if (lacks_key(framer_.link(), send.segments, send.size, Use::source)) {
      sends_.fail_first_waiting(error::adopted_memory);
    } else if (!offer(send)) {
      return;
    }
  }
}

/// False if no further send may begin yet.
[[gnu::noinline]] bool Outbound::continue_begun() noexcept {
  supplier_.retire();
  while (!withdrawals_.empty() && framer_.send({Kind::withdraw, 0, withdrawals_.front()})) {
    withdrawals_.erase(withdrawals_.begin());
  }
  serve_demands();
  if (eager_send_ != nullptr) send_more();
  complete_posted();
  return withdrawals_.empty() && eager_send_ == nullptr;
}

bool Outbound::send_eagerly(Transfer& send) noexcept {
  const auto size = static_cast<std::uint32_t>(send.size);
  const std::uint32_t first = std::min(size, framer_.frame_size());
  // With its room in the window, the message never waits for the peer's program.
  if (framer_.window() < terms_.units_for(size)) return note_stall(true);
  std::byte* const payload = framer_.send({Kind::first, next_flags_, 0, size}, first);
  if (payload == nullptr) return note_stall(!framer_.has_credit());
  next_flags_ = 0;

  SegmentCursor cursor(send.segments);
  cursor.copy_out(payload, first);
  if (size == first && !sends_.has_begun()) {
    count_sent_eagerly(send, 1);
    sends_.complete_first_waiting();
    return true;
  }
  sends_.begin_first_waiting();
  eager_send_ = &send;
  eager_cursor_ = cursor;
  eager_left_ = size - first;
  return send_more();
}

[[gnu::noinline]] bool Outbound::send_more() noexcept {
  while (eager_left_ != 0) {
    const std::uint32_t size = std::min(eager_left_, framer_.frame_size());
    std::byte* const payload = framer_.send({Kind::more, 0, 0, size}, size);
    if (payload == nullptr) return note_stall(!framer_.has_credit());
    eager_cursor_.copy_out(payload, size);
    eager_left_ -= size;
  }
  Transfer& send = *std::exchange(eager_send_, nullptr);
  count_sent_eagerly(send, terms_.units_for(static_cast<std::uint32_t>(send.size)));
  ++posted_;
  complete_posted();
  return true;
}

/// Gives false, for the caller to return.
[[gnu::noinline]] bool Outbound::note_stall(bool peer_lacks_room) noexcept {
  const std::uint64_t number = statistics_.messages_sent;
  if (peer_lacks_room && std::exchange(stalled_at_, number) != number) ++statistics_.send_stalls;
  return false;
}

[[gnu::noinline]] bool Outbound::offer(Transfer& send) noexcept {
  if (offers_.size() == max_open_offers ||
      !framer_.send_with({Kind::offer, next_flags_, next_number_}, OfferBody{send.size})) {
    return false;
  }
  next_flags_ = 0;
  sends_.begin_first_waiting();
  offers_.push_back({&send, next_number_++, 0, send.size});
  return true;
}

Outbound::Offers::iterator Outbound::find_offer(std::uint32_t number) {
  if (!precedes(number, next_number_)) violate("it answered offer {}, which was not made", number);
  return std::ranges::find(offers_, number, &Offer::number);
}

void Outbound::on_demand(const Header& header, const std::optional<Target>& target) {
  const std::uint32_t length = header.length;
  if (length == 0) violate("it asked for no bytes");
  if (target && length > max_grant_size) violate("it granted {} bytes, more than 4 MiB", length);
  if (target && target->address > std::numeric_limits<std::uint64_t>::max() - length) {
    violate("its grant wraps around the address space");
  }

  const auto offer = find_offer(header.number);
  // The answer crossed a WITHDRAW or an END of ours.
  if (offer == offers_.end() || header.flags < offer->round) return;
  if (header.flags > offer->round) violate("it answered in round {}, too early", header.flags);
  if (offer != offers_.begin() && std::prev(offer)->unanswered != 0) {
    violate("it answered offer {} out of order", offer->number);
  }
  if (length > offer->unanswered) violate("it asked for {} bytes, past the message's end", length);
  if (demands_.size() == max_open_answers) violate("it has more than 4 answers open");
  offer->unanswered -= length;
  demands_.push_back({offer->number, length, target});
}

void Outbound::on_skip(std::uint32_t number) {
  const auto offer = find_offer(number);
  if (offer == offers_.end()) return;
  if (offer != offers_.begin()) violate("it answered offer {} out of order", number);
  if (offer->unanswered != offer->send->size) violate("it skipped a message that it had asked for");
  ++skipped_;
  close_first_offer();
}

void Outbound::serve_demands() noexcept {
  while (!demands_.empty() && supplier_.serve(*offers_.front().send, demands_.front())) {
    demands_.erase(demands_.begin());
    if (supplier_.sent() == offers_.front().send->size) close_first_offer();
  }
}

void Outbound::close_first_offer() noexcept {
  supplier_.end_message();
  count_sent(*offers_.front().send);
  offers_.erase(offers_.begin());
  ++posted_;
}

void Outbound::count_sent(Transfer& send) noexcept {
  send.result = send.size;
  ++statistics_.messages_sent;
  statistics_.bytes_sent += send.size;
}

void Outbound::complete_posted() noexcept {
  for (; posted_ != 0 && !supplier_.is_reading(sends_.first_begun()); --posted_) {
    sends_.complete_begun(sends_.first_begun());
  }
}

void Outbound::cancel(Cancellation which) noexcept {
  if (eager_send_ != nullptr && which.selects(*eager_send_)) {
    sends_.fail_begun(*std::exchange(eager_send_, nullptr), asio::error::operation_aborted);
    next_flags_ = voids_partial;
  }
  for (std::size_t index = supplier_.is_midway() ? 1 : 0; index < offers_.size();) {
    if (which.selects(*offers_[index].send)) {
      withdraw(offers_.nth(index));
    } else {
      ++index;
    }
  }
}

// The receiver pairs offers with receives in order, so its answers to later offers are void too.
void Outbound::withdraw(Offers::iterator offer) noexcept {
  if (offer == offers_.begin()) supplier_.end_message();
  while (!demands_.empty() && !precedes(demands_.back().number, offer->number)) demands_.pop_back();
  withdrawals_.push_back(offer->number);
  sends_.fail_begun(*offer->send, asio::error::operation_aborted);
  for (offer = offers_.erase(offer); offer != offers_.end(); ++offer) {
    ++offer->round;
    offer->unanswered = offer->send->size;
  }
}

bool Outbound::give_up(error_code error) noexcept {
  const bool is_expected = !offers_.empty() || !withdrawals_.empty() || eager_send_ != nullptr;
  supplier_.end_message();
  if (eager_send_ != nullptr) sends_.fail_begun(*std::exchange(eager_send_, nullptr), error);
  for (const Offer& offer : offers_) {
    if (supplier_.is_reading(*offer.send)) {
      offer.send->error = error;
      ++posted_;
    } else {
      sends_.fail_begun(*offer.send, error);
    }
  }
  offers_.clear();
  demands_.clear();
  withdrawals_.clear();
  sends_.fail_waiting(error);
  sends_.fail_later_ones(error);
  return is_expected;
}

void Outbound::end(error_code error) noexcept {
  supplier_.retire();
  complete_posted();
  supplier_.retire_all();
  for (; posted_ != 0; --posted_) {
    Transfer& send = sends_.first_begun();
    if (!send.error) send.error = error;
    if (send.error) send.result = 0;
    sends_.complete_begun(send);
  }
}

}  // namespace asio_rdma::detail::messages
