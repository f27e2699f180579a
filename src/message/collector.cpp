#include "message/collector.hpp"

#include <asio_rdma/detail/asio.hpp>

namespace asio_rdma::detail::messages {
namespace {

constexpr std::size_t max_pull_size = std::size_t{1} << 30;

}  // namespace

void Collector::on_offer(std::uint32_t number, std::uint64_t size) {
  if (number != next_number_) violate("its offer has the number {}, out of sequence", number);
  if (size == 0) violate("it offered no bytes");
  if (size > terms_.max_message_size) violate("it offered {} bytes, above max_message_size", size);
  if (offers_.size() == max_open_offers) violate("it made a fifth offer");
  offers_.push_back({.number = next_number_++, .size = size});
}

void Collector::on_piece(const Header& header, std::span<const std::byte> payload) {
  if (answers_.empty() || answers_.front().is_grant || answers_.front().number != header.number) {
    violate("it sent a PIECE that was not asked for");
  }
  if (payload.empty() || payload.size() != header.length ||
      payload.size() > std::min(terms_.frame_size, answers_.front().left)) {
    violate("it sent a frame of the wrong length {}", payload.size());
  }
  answers_.front().cursor.copy_in({payload.data(), payload.size()});
  statistics_.bytes_copied += payload.size();
  on_arrival(header.length);
}

void Collector::on_written(const Header& header) {
  if (answers_.empty() || !answers_.front().is_grant || answers_.front().number != header.number) {
    violate("it sent a WRITTEN that was not asked for");
  }
  if (header.length == 0 || header.length > answers_.front().left) {
    violate("it wrote {} bytes, which is not what was granted", header.length);
  }
  on_arrival(header.length);
}

void Collector::on_arrival(std::uint32_t size) noexcept {
  ++progress_;
  if ((answers_.front().left -= size) == 0) {
    pinner_.release(answers_.front().pin);
    answers_.erase(answers_.begin());
  }
  Offer& offer = offers_.front();
  if ((offer.arrived += size) != offer.size) return;

  offer.receive->result = offer.size;
  ++statistics_.messages_received;
  statistics_.bytes_received += offer.size;
  receives_.complete_begun(*offer.receive);
  offers_.erase(offers_.begin());
}

void Collector::on_withdraw(std::uint32_t number) {
  if (!precedes(number, next_number_)) violate("it withdrew offer {}, which was not made", number);
  // The offer itself is missing if a SKIP crossed the WITHDRAW.
  auto offer = std::ranges::find_if(
      offers_, [&](const Offer& each) { return !precedes(each.number, number); });
  if (offer == offers_.end()) return;
  if (offer->arrived != 0) violate("it withdrew a message that it had begun to send");
  drop_answers_from(offer);
  if (offer->number == number) offer = offers_.erase(offer);
  for (; offer != offers_.end(); ++offer) ++offer->round;
}

void Collector::drop_answers_from(Offers::iterator first) noexcept {
  pinner_.abandon();
  for (auto offer = offers_.end(); offer != first;) {
    --offer;
    while (!answers_.empty() && answers_.back().number == offer->number) {
      pinner_.release(answers_.back().pin);
      answers_.pop_back();
    }
    offer->answered = 0;
    if (Transfer* const receive = std::exchange(offer->receive, nullptr)) {
      if (receive->kind == OperationKind::receive_message) {
        static_cast<MessageReceive&>(*receive).result = Message();
      }
      receives_.rewind(*receive);
      if (std::exchange(offer->is_cancelled, false)) {
        receives_.fail_first_waiting(asio::error::operation_aborted);
      }
    }
  }
}

void Collector::drop_all() noexcept {
  drop_answers_from(offers_.begin());
  offers_.clear();
}

Collector::Offer* Collector::answer() noexcept {
  if (has_skips()) {
    if (!framer_.send({Kind::skip, 0, offers_.front().number})) return nullptr;
    offers_.erase(offers_.begin());
  }
  for (Offer& offer : offers_) {
    if (offer.receive == nullptr) return &offer;
    while (offer.answered != offer.size) {
      if (!answer_part(offer)) return nullptr;
    }
  }
  return nullptr;
}

void Collector::begin(Offer& offer) noexcept {
  offer.receive = &receives_.first_waiting();
  offer.next_to_answer = SegmentCursor(offer.receive->segments);
  receives_.begin_first_waiting();
}

bool Collector::is_for_grants(const Offer& offer,
                              const asio::mutable_buffer& segment) const noexcept {
  return (pinner_.is_large(offer.size) && pinner_.is_worth_pinning(segment)) ||
         link_.has_adopted({&segment, 1});
}

bool Collector::answer_part(Offer& offer) noexcept {
  if (answers_.size() == max_open_answers || !framer_.has_credit()) return false;
  const SegmentCursor& cursor = offer.next_to_answer;
  const std::size_t left = offer.size - offer.answered;
  if (!is_for_grants(offer, cursor.segment())) {
    return pull(offer, cursor.extent(std::min(left, max_pull_size), [&](const auto& next) {
      return !is_for_grants(offer, next);
    }));
  }

  const asio::mutable_buffer bytes = cursor.run(std::min<std::size_t>(left, max_grant_size));
  if (const auto key = link_.find_key(bytes, Use::target)) {
    pinner_.abandon();
    return grant(offer, bytes, *key);
  }
  switch (pinner_.prepare(bytes)) {
    case Pin::State::pending:
      return false;
    case Pin::State::failed:
      pinner_.abandon();
      return pull(offer, bytes.size());
    case Pin::State::ready:
      break;
  }
  const Pin& pin = pinner_.prepared();
  if (!grant(offer, asio::buffer(bytes, pin.size), pin.key)) return false;
  answers_.back().pin = pinner_.take();
  if (offer.answered == offer.size) pinner_.abandon();
  return true;
}

bool Collector::grant(Offer& offer, asio::mutable_buffer bytes, std::uint32_t key) noexcept {
  const auto size = static_cast<std::uint32_t>(bytes.size());
  const GrantBody body{reinterpret_cast<std::uintptr_t>(bytes.data()), key};
  if (!framer_.send_with({Kind::grant, offer.round, offer.number, size}, body)) return false;
  // The peer can claim to have written what it has not. A `Message` begins as zeros.
  if (offer.receive->kind != OperationKind::receive_message && !link_.has_adopted({&bytes, 1})) {
    std::memset(bytes.data(), 0, bytes.size());
  }
  note_answer(offer, size, true);
  return true;
}

bool Collector::pull(Offer& offer, std::size_t size) noexcept {
  const auto length = static_cast<std::uint32_t>(size);
  if (!framer_.send({Kind::pull, offer.round, offer.number, length})) return false;
  note_answer(offer, length, false);
  return true;
}

void Collector::note_answer(Offer& offer, std::uint32_t size, bool is_grant) noexcept {
  answers_.push_back({offer.number, size, is_grant, offer.next_to_answer, nullptr});
  offer.next_to_answer.advance(size);
  offer.answered += size;
  ++progress_;
}

void Collector::skip(std::uint32_t number) noexcept {
  if (!offers_.empty() && offers_.front().number == number) offers_.front().is_skipped = true;
}

void Collector::cancel(Cancellation which) noexcept {
  for (auto offer = offers_.begin(); offer != offers_.end(); ++offer) {
    if (offer->receive == nullptr || !which.selects(*offer->receive)) continue;
    offer->is_cancelled = true;
    if (offer->answered == 0) drop_answers_from(offer);
  }
}

void Collector::stop_answering() noexcept {
  drop_answers_from(std::ranges::find(offers_, 0U, &Offer::answered));
}

}  // namespace asio_rdma::detail::messages
