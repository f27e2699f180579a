#pragma once

#include "message/collector.hpp"
#include "message/mailbox.hpp"

namespace asio_rdma::detail::messages {

/// The receiving half: it pairs messages with receives, in order.
///
/// No small message follows an open offer, so all those in the mailbox come before all offers.
class Inbound {
 public:
  Inbound(Framer& framer, WaitingTransfers& receives, const Terms& terms, std::uint16_t window,
          std::size_t grant_threshold, std::size_t max_allocation, Statistics& statistics)
      : link_(framer.link()),
        receives_(link_, receives),
        mailbox_(framer, terms, window),
        collector_(framer, receives_, terms, grant_threshold, statistics),
        max_allocation_(max_allocation),
        statistics_(statistics) {}

  [[nodiscard]] Mailbox& mailbox() noexcept { return mailbox_; }
  [[nodiscard]] const Mailbox& mailbox() const noexcept { return mailbox_; }
  [[nodiscard]] Collector& collector() noexcept { return collector_; }
  [[nodiscard]] const Collector& collector() const noexcept { return collector_; }

  /// Whether `advance` could do anything for a new receive.
  [[nodiscard]] bool can_serve_receive() const noexcept {
    return mailbox_.size() != 0 || collector_.has_offers() || has_ended_;
  }
  /// Completes the receives that can be, and answers offers.
  void advance() noexcept {
    while (mailbox_.size() != 0 && receives_.has_waiting() && !is_dropping_) serve_from_mailbox();
    if (collector_.has_offers() || has_ended_) serve_the_rest();
  }

  /// The short way: where the next small message goes, if it fits and `receive` is first in line.
  /// Otherwise null.
  std::byte* room_for(Transfer& receive, std::uint32_t size) noexcept {
    if (!mailbox_.is_empty() || collector_.has_offers() || has_ended_ ||
        size > mailbox_.largest_in_one_unit()) {
      return nullptr;
    }
    if (receive.kind != OperationKind::receive_copy) return allocate_for(receive, size);
    const bool fits = size <= receive.size && receive.segments.size() == 1;
    return fits ? static_cast<std::byte*>(receive.segments.front().data()) : nullptr;
  }
  /// The caller then fills that room. Throws a `Violation`.
  void on_direct_message(Transfer& receive, const Header& header) try {
    mailbox_.pass_through(header);
    count_received(header.length);
  } catch (const Violation&) {
    if (receive.kind == OperationKind::receive_message) {
      static_cast<MessageReceive&>(receive).result = {};
    }
    throw;
  }

  /// Drops the message whose size a handler was last told. False if there is no such message.
  bool skip() noexcept;

  /// Drops what has arrived and what will. Receives that have not begun complete with `error`.
  void shut_down(error_code error) noexcept;
  /// The peer sends no more. After the whole messages, receives complete with `error`.
  void end(error_code error) noexcept;

  /// Whether a receive waits for the bytes of an offer.
  [[nodiscard]] bool is_midway() const noexcept { return receives_.has_begun(); }
  /// Whether a frame waits to be sent that no pending receive stands for.
  [[nodiscard]] bool has_backlog() const noexcept { return collector_.has_skips() && !has_ended_; }
  /// Messages that the program has received or skipped, modulo 2^32.
  [[nodiscard]] std::uint32_t taken() const noexcept {
    return static_cast<std::uint32_t>(statistics_.messages_received + skipped_);
  }

 private:
  enum class Shown { nothing, small_message, offer };

  std::byte* allocate_for(Transfer& receive, std::uint32_t size) noexcept;
  void count_received(std::uint32_t size) noexcept {
    shown_ = Shown::nothing;
    ++statistics_.messages_received;
    statistics_.bytes_copied += size;
    statistics_.bytes_received += size;
  }
  void serve_from_mailbox() noexcept;
  void serve_the_rest() noexcept;
  bool serve_offer(Collector::Offer& offer, Transfer& receive) noexcept;
  /// Whether `receive` is to be completed without taking a message of that size.
  [[nodiscard]] bool only_looks(const Transfer& receive, std::uint64_t size) const noexcept {
    const bool allocates = receive.kind == OperationKind::receive_message;
    return size > (allocates ? max_allocation_ : receive.size) ||
           receive.kind == OperationKind::next_size;
  }
  void show(Shown what, std::uint64_t size, error_code error) noexcept;

  Link& link_;
  Pipeline receives_;
  Mailbox mailbox_;
  Collector collector_;
  std::size_t max_allocation_;
  Statistics& statistics_;
  Shown shown_ = Shown::nothing;
  std::uint32_t shown_number_ = 0;
  /// Small messages only.
  std::uint64_t skipped_ = 0;
  bool is_dropping_ = false;
  bool has_ended_ = false;
  error_code ending_;
};

}  // namespace asio_rdma::detail::messages
