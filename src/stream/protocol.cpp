#include "stream/protocol.hpp"

#include <cstring>

namespace asio_rdma::detail::rsocket {
namespace {

// Fewer bytes than this wait for the writes in flight, and so merge with later ones.
constexpr std::size_t worth_a_write = std::size_t{16} << 10;
// The other steps are for credits, which must not wait behind data, and for the goodbye.
static_assert(Outbound::max_writes + 6 <= Protocol::max_steps_in_flight);

}  // namespace

Protocol::Protocol(const Memory& memory, const Hello& own, const Hello& peer, Role role,
                   bool notices_are_sends) noexcept
    : inbound_(memory.ring, own.credits, peer.is_ours),
      outbound_(memory.send_buffer, memory.table, peer),
      peer_table_(peer.table),
      peer_order_(peer.order),
      notices_are_sends_(notices_are_sends),
      may_send_(!notices_are_sends || role == Role::client),
      peer_is_ours_(peer.is_ours) {
  if (peer.is_ours) peer_table_.size = Outbound::our_slots;
}

Notice Protocol::notice_in(const Received& received) const {
  if (!notices_are_sends_) {
    if (received.immediate && received.written_size) return Notice::from_bits(*received.immediate);
    throw Violation("it sent a message, not a write with immediate data");
  }
  std::uint32_t bits = 0;
  if (received.message.size() != sizeof bits) {
    throw Violation("it sent a notice of " + std::to_string(received.message.size()) + " bytes");
  }
  std::memcpy(&bits, received.message.data(), sizeof bits);
  return Notice::from_bits(bits);
}

void Protocol::on_received(const Received& received) {
  const Notice notice = notice_in(received);
  may_send_ = true;
  switch (notice.kind) {
    case Notice::data:
      return on_data(notice.value, received);
    case Notice::credit:
      outbound_.on_credit(static_cast<std::uint16_t>(notice.value));
      // On iWARP nothing tells whether an announcement came with it.
      if (notices_are_sends_ || received.written_size != 0)
        outbound_.read_table(!notices_are_sends_);
      return;
    case Notice::control:
      return on_control(notice.value);
    case Notice::unused:
    case Notice::iomap:
      return;
  }
  throw Violation("it sent a notice of the unknown kind " + std::to_string(notice.kind));
}

[[gnu::noinline]] void Protocol::on_control(std::uint32_t value) {
  if (value == Notice::shutdown || value == Notice::disconnect) {
    peer_ = std::max(peer_, value == Notice::shutdown ? Ending::shutdown : Ending::disconnect);
    inbound_.on_shutdown();
  } else if (peer_is_ours_ && value == Notice::returned) {
    inbound_.on_returned();
  } else if (peer_is_ours_ && (value & ~0xffU) == Notice::reclaim) {
    outbound_.on_reclaim(static_cast<std::uint8_t>(value));
    moves_pieces_ = true;
  }
}

void Protocol::on_data(std::uint32_t size, const Received& received) {
  if (peer_ != Ending::none) throw Violation("it sent data after its shutdown");
  if (!notices_are_sends_ && received.written_size != size) {
    throw Violation("it reported " + std::to_string(size) + " bytes, but wrote " +
                    std::to_string(*received.written_size));
  }
  inbound_.on_data(size);
  if (dropping_) inbound_.drop_all();
}

std::optional<Step> Protocol::take_step() noexcept {
  if (!may_send_ || told_ == Ending::disconnect || steps_in_flight() == max_steps_in_flight) {
    return std::nullopt;
  }
  std::optional<Step> step = choose_step();
  if (step) has_bytes_[taken_++ % max_steps_in_flight] = !step->bytes.empty();
  return step;
}

std::optional<Step> Protocol::choose_step() noexcept {
  if (peer_ == Ending::none && wished_ != Ending::disconnect) {
    if (inbound_.has_grant()) return send_grant();
    if (inbound_.has_reclaim()) return Step{.notice = inbound_.take_reclaim()};
  }

  if (outbound_.unsent() != 0 && !peer_has_left()) {
    if (!should_write()) return std::nullopt;
    const Outbound::Write write = outbound_.take_write();
    if (outbound_.unsent() == 0) is_pushing_ = false;
    return Step{.bytes = write.bytes,
                .address = write.address,
                .key = write.key,
                .notice = {Notice::data, static_cast<std::uint32_t>(write.bytes.size())}};
  }

  moves_pieces_ = false;
  // A shutdown returns all pieces.
  if (outbound_.owes_pieces() && accepts_bytes()) {
    outbound_.return_pieces();
    return Step{.notice = {Notice::control, Notice::returned}};
  }
  if (told_ == wished_) return std::nullopt;
  told_ = wished_;
  if (told_ == Ending::disconnect) return Step{.notice = {Notice::control, Notice::disconnect}};
  told_shutdown_ = true;
  return Step{.notice = {Notice::control, Notice::shutdown}};
}

Step Protocol::send_grant() noexcept {
  const Inbound::Grant grant = inbound_.take_grant();
  if (!grant.piece) return {.notice = grant.notice};
  return {.announcement = encode(*grant.piece, peer_order_),
          .address = peer_table_.address + grant.piece_number % peer_table_.size * Piece::wire_size,
          .key = peer_table_.key,
          .notice = grant.notice};
}

bool Protocol::should_write() const noexcept {
  return outbound_.in_flight() == 0 || outbound_.unsent() >= worth_a_write ||
         wished_ != Ending::none || is_pushing_ || outbound_.owes_pieces();
}

void Protocol::on_step_complete() noexcept {
  if (has_bytes_[completed_++ % max_steps_in_flight]) outbound_.release_write();
}

void Protocol::shut_down_receiving() noexcept {
  dropping_ = true;
  inbound_.drop_all();
}

void Protocol::disconnect() noexcept {
  shut_down_receiving();
  wished_ = Ending::disconnect;
}

}  // namespace asio_rdma::detail::rsocket
