#include "call/protocol.hpp"

namespace asio_rdma::detail::calls {
namespace {

using Role = CallOperation::Role;

// A second in all. In steps, so that a pause of this end's own loop is not blamed on the peer.
constexpr std::chrono::milliseconds pause_between_looks{250};
constexpr std::uint8_t looks_at_a_piece = 4;

constexpr std::size_t largest_head = std::size_t{1} << 20;

}  // namespace

Protocol::Protocol(const CallOptions& options, std::size_t max_message_size, std::uint64_t nonce)
    : common_({std::clamp<std::size_t>(options.max_calls, 1, UINT16_MAX),
               std::min(options.max_head_size, largest_head),
               std::min<std::size_t>(max_message_size, UINT32_MAX)}),
      caller_(common_, options.max_allocation),
      nonce_(nonce) {}

void Protocol::cancel(CallOperation& operation, bool effects_allowed, Now& now) {
  const bool has_no_effect =
      !operation.is_over && (operation.role == Role::next_call ||
                             (operation.role == Role::call && Caller::is_unsent(operation)));
  if (operation.looks == 0 && (effects_allowed || has_no_effect)) {
    give_up(operation, asio::error::operation_aborted, now);
  }
}

bool Protocol::expire(Now& now) {
  while (common_.pending.next_expiry() <= now()) {
    CallOperation& operation = common_.pending.next_to_expire();
    if (operation.looks == looks_at_a_piece) return false;
    give_up(operation, asio::error::timed_out, now);
  }
  return true;
}

void Protocol::give_up(CallOperation& operation, error_code error, Now& now) {
  if (operation.moving_pieces != 0) {
    ++operation.looks;
    common_.pending.set_expiry(operation, now() + pause_between_looks);
  }
  if (operation.is_over) return;
  operation.role == Role::call ? caller_.give_up(operation, error)
                               : callee_.give_up(operation, error);
}

void Protocol::drain() noexcept {
  if (!std::exchange(is_draining_, true)) drain_count_ = callee_.drain();
}

void Protocol::end(error_code error, error_code for_later_ones) noexcept {
  common_.sender.abandon_piece();
  common_.receiver.abandon_piece();
  caller_.end(error, for_later_ones);
  callee_.end(error, for_later_ones);
}

[[gnu::flatten]] asio::const_buffer Protocol::begin_send(Now& now) {
  is_sending_ = true;
  if (step_ == Step::piece) return common_.sender.begin_piece();
  if (std::exchange(repeats_frame_, false)) return frame_.bytes();
  step_ == Step::hello ? frame_.set(hello_for(common_.own, nonce_)) : write_next_frame(now);
  return frame_.bytes();
}

void Protocol::write_next_frame(Now& now) {
  if (drain_count_) {
    frame_.set(Header{.kind = Kind::drain, .size = *std::exchange(drain_count_, std::nullopt)});
  } else if (common_.receiver.has_fetch_due()) {
    common_.receiver.write_fetch(frame_);
  } else if (common_.sender.has_piece_due() && (frames_before_piece_ == 0 || common_.due.empty())) {
    frame_.set(Header{Kind::piece});
    step_ = Step::announcement;
  } else {
    if (frames_before_piece_ != 0) --frames_before_piece_;
    Exchange& exchange = common_.due.front();
    exchange.unlink();
    exchange.is_own ? caller_.write_frame(exchange, frame_, now)
                    : callee_.write_frame(exchange, frame_);
  }
}

void Protocol::on_sent() noexcept {
  is_sending_ = false;
  ++progress_;
  const Step step = std::exchange(step_, step_ == Step::announcement ? Step::piece : Step::choose);
  if (step != Step::piece) return callee_.on_frame_sent();
  CallOperation* const whole = common_.sender.end_piece();
  if (whole != nullptr && whole->role == Role::reply) callee_.on_whole_body(*whole);
  frames_before_piece_ = common_.due.size();
}

// The peer's receive gets the next message in the piece's place, so that must be an empty one.
bool Protocol::on_send_recalled() noexcept {
  if (common_.sender.is_moving() && !wants_send_recalled()) return false;
  is_sending_ = false;
  repeats_frame_ = step_ != Step::piece;
  common_.sender.abandon_piece();
  return true;
}

Segments Protocol::begin_piece() {
  const Segments room = common_.receiver.begin_piece();
  has_just_skipped_ = room.empty();
  return room;
}

void Protocol::on_piece(std::size_t size) {
  is_piece_next_ = false;
  if (size != 0) ++progress_;
  CallOperation* const whole = common_.receiver.end_piece(size);
  if (whole == nullptr) return;
  whole->role == Role::call ? caller_.on_whole_body(*whole) : callee_.on_whole_body(*whole);
}

[[gnu::flatten]] void Protocol::on_frame(asio::const_buffer frame, Now& now) {
  if (!has_hello()) {
    common_.peer = limits_in(frame, nonce_);
    ++progress_;
    return caller_.on_hello();
  }
  if (std::exchange(has_just_skipped_, false) && frame.size() == 0) return;
  const Header header = header_of(frame);
  if (header.kind == Kind::call) return callee_.on_call(header, frame, now);
  if (header.kind == Kind::reply) return caller_.on_reply(header, frame);
  on_other_frame(header);
}

void Protocol::on_other_frame(const Header& header) {
  switch (header.kind) {
    case Kind::cancel:
      return callee_.on_cancel(header);
    case Kind::end:
      return caller_.on_end(header);
    case Kind::fetch:
      return (header.flags & of_reply) != 0 ? callee_.on_fetch(header) : caller_.on_fetch(header);
    case Kind::piece:
      if (!common_.receiver.expects_piece()) violate("it sent a piece that was not fetched");
      is_piece_next_ = true;
      return;
    case Kind::drain:
      return caller_.on_drain(header.size);
    default:
      violate("it sent a message of the unknown kind {}", static_cast<std::uint64_t>(header.kind));
  }
}

}  // namespace asio_rdma::detail::calls
