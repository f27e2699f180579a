#include "call/bodies.hpp"

namespace asio_rdma::detail::calls {
namespace {

/// Of the piece that begins at `offset`.
std::size_t size_of_piece(const Body& body, std::uint64_t offset, std::size_t most) noexcept {
  return std::min(body.size - offset, most);
}

void forget(Body& body, Fetches& fetches) noexcept {
  if (std::exchange(body.operation, nullptr) == nullptr) return;
  std::ranges::replace(fetches, &body, nullptr);
  body.unlink();
}

}  // namespace

void BodySender::offer(Exchange& exchange) noexcept {
  Body& body = exchange.outgoing;
  body.size = exchange.operation->body.size();
  body.fetched = body.moved = 0;
  body.operation = exchange.operation;
}

void BodySender::stop(Body& body) noexcept { forget(body, fetches_); }

void BodySender::on_fetch(Body& body) {
  if (body.fetched >= body.size) violate("it fetched beyond the end of a body");
  if (fetches_.size() == fetches_.capacity()) violate("it has too many fetches open");
  body.fetched += size_of_piece(body, body.fetched, peer_.piece_size());
  fetches_.push_back(body.operation != nullptr ? &body : nullptr);
}

asio::const_buffer BodySender::begin_piece() noexcept {
  const Body* const body = fetches_.front();
  if (body == nullptr) return {};
  moving_ = body->operation;
  ++moving_->moving_pieces;
  return asio::buffer(moving_->body + body->moved, peer_.piece_size());
}

CallOperation* BodySender::end_piece() noexcept {
  Body* const body = fetches_.front();
  fetches_.erase(fetches_.begin());
  abandon_piece();
  if (body == nullptr) return nullptr;
  body->moved += size_of_piece(*body, body->moved, peer_.piece_size());
  return body->moved == body->size ? std::exchange(body->operation, nullptr) : nullptr;
}

void BodySender::abandon_piece() noexcept {
  if (moving_ != nullptr) pending_.end_piece(*std::exchange(moving_, nullptr));
}

void BodyReceiver::start(Body& body, CallOperation& operation) noexcept {
  body.fetched = body.moved = 0;
  body.operation = &operation;
  body.cursor = SegmentCursor(operation.segments);
  waiting_.push_back(body);
}

void BodyReceiver::stop(Body& body) noexcept { forget(body, fetches_); }

void BodyReceiver::write_fetch(Frame& frame) {
  Body& body = waiting_.front();
  const Exchange& exchange = *body.operation->exchange;
  frame.set(Header{Kind::fetch, exchange.is_own ? of_reply : std::uint8_t{0}, exchange.id});
  fetches_.push_back(&body);
  body.fetched += size_of_piece(body, body.fetched, piece_size_);
  body.unlink();
  if (body.fetched != body.size) waiting_.push_back(body);
}

Segments BodyReceiver::begin_piece() {
  const Body* const body = fetches_.front();
  if (body == nullptr) return {};
  room_.clear();
  SegmentCursor cursor = body->cursor;
  for (std::size_t left = size_of_piece(*body, body->moved, piece_size_); left != 0;) {
    const std::size_t size = room_.emplace_back(cursor.run(left)).size();
    cursor.advance(size);
    left -= size;
  }
  moving_ = body->operation;
  ++moving_->moving_pieces;
  return room_;
}

CallOperation* BodyReceiver::end_piece(std::size_t size) {
  Body* const body = fetches_.front();
  const bool is_wrong =
      body != nullptr && size != 0 && size != size_of_piece(*body, body->moved, piece_size_);
  if (is_wrong || size > piece_size_) violate("it sent a piece of the wrong length {}", size);
  fetches_.erase(fetches_.begin());
  abandon_piece();
  if (body == nullptr) return nullptr;
  // The sender has stopped, and a CANCEL or an END follows.
  if (size == 0) stop(*body);
  body->cursor.advance(size);
  body->moved += size;
  return body->moved == body->size ? std::exchange(body->operation, nullptr) : nullptr;
}

void BodyReceiver::abandon_piece() noexcept {
  if (moving_ != nullptr) pending_.end_piece(*std::exchange(moving_, nullptr));
}

}  // namespace asio_rdma::detail::calls
