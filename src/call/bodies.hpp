#pragma once

#include <boost/container/static_vector.hpp>

#include "call/exchange.hpp"
#include "call/pending_operations.hpp"

namespace asio_rdma::detail::calls {

/// The open fetches of one direction, oldest first. Null stands for a body that has been stopped.
/// The sender may hear of a further one before it hears that the oldest's piece has gone.
using Fetches = boost::container::static_vector<Body*, max_open_fetches + 1>;

/// Answers each of the peer's fetches with one piece, in their order.
class BodySender {
 public:
  BodySender(PendingOperations& pending, const Limits& peer) noexcept
      : pending_(pending), peer_(peer) {}

  static void offer(Exchange& exchange) noexcept;
  void stop(Body& body) noexcept;
  /// Throws a `Violation`.
  void on_fetch(Body& body);

  [[nodiscard]] bool has_piece_due() const noexcept { return !fetches_.empty(); }
  /// Empty if the body has been stopped.
  asio::const_buffer begin_piece() noexcept;
  /// The operation whose body is now whole, if any.
  CallOperation* end_piece() noexcept;
  /// The piece has not gone, and is to be begun again.
  void abandon_piece() noexcept;
  [[nodiscard]] bool is_moving() const noexcept { return moving_ != nullptr; }
  /// Whether the piece that has begun is no longer wanted.
  [[nodiscard]] bool wants_recall() const noexcept {
    return moving_ != nullptr && fetches_.front() == nullptr;
  }

 private:
  PendingOperations& pending_;
  const Limits& peer_;
  Fetches fetches_;
  CallOperation* moving_ = nullptr;
};

/// Fetches the peer's bodies piece by piece, and lets them take turns. With so few fetches open,
/// no queue on the way, not even TCP's, holds more than two pieces ahead of a small call.
class BodyReceiver {
 public:
  BodyReceiver(PendingOperations& pending, const Limits& own) noexcept
      : pending_(pending), piece_size_(own.piece_size()) {}

  /// `body` has its size, which fits the operation's segments.
  void start(Body& body, CallOperation& operation) noexcept;
  void stop(Body& body) noexcept;

  [[nodiscard]] bool has_fetch_due() const noexcept {
    return !waiting_.empty() && fetches_.size() < max_open_fetches;
  }
  [[nodiscard]] bool is_idle() const noexcept { return waiting_.empty() && fetches_.empty(); }
  void write_fetch(Frame& frame);
  [[nodiscard]] bool expects_piece() const noexcept { return !fetches_.empty(); }

  /// Where the next piece goes. Empty if it is to be skipped.
  Segments begin_piece();
  /// The operation whose body is now whole, if any. Throws a `Violation`.
  CallOperation* end_piece(std::size_t size);
  /// The piece has not come, and is to be begun again.
  void abandon_piece() noexcept;
  [[nodiscard]] bool wants_recall() const noexcept {
    return moving_ != nullptr && fetches_.front() == nullptr;
  }

 private:
  PendingOperations& pending_;
  std::size_t piece_size_;
  List<Body> waiting_;
  Fetches fetches_;
  CallOperation* moving_ = nullptr;
  std::vector<asio::mutable_buffer> room_;
};

/// What the caller's and the callee's half of one end have in common.
struct Common {
  explicit Common(const Limits& limits) noexcept : own(limits) {}

  void stop_bodies(Exchange& exchange) noexcept {
    if (exchange.outgoing.operation != nullptr) sender.stop(exchange.outgoing);
    if (exchange.incoming.operation != nullptr) receiver.stop(exchange.incoming);
  }

  const Limits own;
  /// All zeros until the peer's hello.
  Limits peer;
  PendingOperations pending;
  BodySender sender{pending, peer};
  BodyReceiver receiver{pending, own};
  /// The exchanges that have a frame to send.
  List<Exchange> due;
};

}  // namespace asio_rdma::detail::calls
