#include "message/protocol.hpp"

#include <asio_rdma/detail/asio.hpp>

namespace asio_rdma::detail::messages {
namespace {

void expect_size(std::span<const std::byte> payload, std::size_t size) {
  if (payload.size() != size) violate("it sent a frame of the wrong length {}", payload.size());
}

template <class Body>
Body body_of(std::span<const std::byte> payload) {
  Body body;
  expect_size(payload, sizeof body);
  std::memcpy(&body, payload.data(), sizeof body);
  return body;
}

}  // namespace

Protocol::Protocol(Link& link, WaitingTransfers& sends, WaitingTransfers& receives,
                   const Hello& own, const Hello& peer, const Policy& policy)
    : framer_(link, own, peer, policy.awaits_first_frame),
      inbound_(framer_, receives, Terms(peer, own), own.window, policy.grant_threshold,
               policy.max_allocation, statistics_),
      outbound_(framer_, sends, Terms(own, peer), policy.grant_threshold, statistics_),
      must_greet_(policy.sends_first_frame) {}

void Protocol::on_frame(std::uint32_t buffer, std::span<std::byte> frame) {
  Header header;
  if (frame.size() < sizeof header) violate("it sent a frame of only {} bytes", frame.size());
  std::memcpy(&header, frame.data(), sizeof header);
  if (header.kind < Kind::first || header.kind > Kind::filler) {
    violate("it sent a frame of the unknown kind {}", static_cast<std::uint64_t>(header.kind));
  }
  framer_.on_header(header);

  const std::span<std::byte> payload = frame.subspan(sizeof header);
  if (header.kind == Kind::first) {
    expect_message();
    if (inbound_.collector().has_offers()) violate("it sent a small message behind an open offer");
    inbound_.mailbox().on_first(header, buffer, payload);
  } else if (header.kind == Kind::more) {
    ++strain_;
    inbound_.mailbox().on_more(header, buffer, payload);
  } else {
    on_other_frame(header, payload);
    framer_.release(buffer);
  }
}

void Protocol::expect_message() const {
  if (peer_sends_no_more()) violate("it sent a message after its END");
}

[[gnu::noinline]] void Protocol::on_other_frame(const Header& header,
                                                std::span<const std::byte> payload) {
  Collector& collector = inbound_.collector();
  switch (header.kind) {
    case Kind::offer:
      expect_message();
      inbound_.mailbox().expect_boundary(header);
      return collector.on_offer(header.number, body_of<OfferBody>(payload).size);
    case Kind::piece:
      ++strain_;
      return collector.on_piece(header, payload);
    case Kind::grant: {
      const auto body = body_of<GrantBody>(payload);
      return outbound_.on_demand(header, Target{body.address, body.key});
    }
    default:
      expect_size(payload, 0);
  }
  switch (header.kind) {
    case Kind::pull:
      return outbound_.on_demand(header, std::nullopt);
    case Kind::written:
      return collector.on_written(header);
    case Kind::skip:
      return outbound_.on_skip(header.number);
    case Kind::withdraw:
      return collector.on_withdraw(header.number);
    case Kind::end:
      return on_end(header);
    case Kind::resize:
      return framer_.on_resize(header);
    case Kind::filler:
      return framer_.on_filler();
    default:
      return;
  }
}

void Protocol::on_end(const Header& header) {
  const auto added = static_cast<std::uint8_t>(header.flags & ~peer_);
  if (added == 0 || (added & ~both_ends) != 0) violate("its END has the flags {}", header.flags);
  peer_ |= added;
  if ((added & sends_no_more) != 0) inbound_.end(asio::error::eof);
  if ((added & receives_no_more) != 0) {
    peer_has_everything_ = !outbound_.has_unsent() && header.number == outbound_.transferred();
    owes_end_ = outbound_.give_up(asio::error::broken_pipe);
    if (owes_end_) wished_ |= sends_no_more;
  }
}

[[gnu::noinline]] void Protocol::tell_ending() noexcept {
  if (has_ended_) return;
  // Even a peer that has ended both directions may be waiting to learn what has arrived.
  const std::uint8_t flags = outbound_.has_unsent() ? wished_ & receives_no_more : wished_;
  if (flags == told_ || !framer_.send({Kind::end, flags, taken_at_shutdown_})) return;
  told_ = flags;
  if ((flags & sends_no_more) != 0) {
    // END voids all offers, so a WITHDRAW that still waits for credit is not needed.
    outbound_.give_up(asio::error::broken_pipe);
    owes_end_ = false;
  }
}

bool Protocol::spill() noexcept {
  Mailbox& mailbox = inbound_.mailbox();
  if (!mailbox.spill()) return false;
  if (is_switching() && framer_.are_old_receives_gone()) {
    framer_.end_switch();
    mailbox.free_spare_memory();
  }
  return true;
}

void Protocol::cancel(Cancellation which) noexcept {
  outbound_.cancel(which);
  inbound_.collector().cancel(which);
}

void Protocol::shut_down_sending() noexcept {
  outbound_.fail_later_ones(asio::error::broken_pipe);
  wished_ |= sends_no_more;
}

void Protocol::shut_down_receiving(error_code error) noexcept {
  if ((wished_ & receives_no_more) == 0) taken_at_shutdown_ = inbound_.taken();
  wished_ |= receives_no_more;
  inbound_.shut_down(error);
}

void Protocol::abandon_sends(error_code error) noexcept {
  if (outbound_.give_up(error)) owes_end_ = true;
  wished_ |= sends_no_more;
}

void Protocol::end(error_code error) noexcept {
  has_ended_ = true;
  inbound_.end(error);
  outbound_.give_up(error);
  if (peer_receives_no_more()) {
    error = peer_has_everything_ ? error_code() : asio::error::broken_pipe;
  }
  outbound_.end(error);
}

Protocol::Progress Protocol::progress() const noexcept {
  Progress progress;
  if (outbound_.is_midway()) progress.sending = outbound_.progress();
  if (inbound_.is_midway()) progress.receiving = inbound_.collector().progress();
  return progress;
}

Statistics Protocol::statistics() const noexcept {
  Statistics statistics = statistics_;
  statistics.unread_messages = inbound_.mailbox().size() + inbound_.collector().unanswered_offers();

  return statistics;
}

}  // namespace asio_rdma::detail::messages
