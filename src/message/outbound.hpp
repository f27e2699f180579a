#pragma once

#include "message/pipeline.hpp"
#include "message/supplier.hpp"

namespace asio_rdma::detail::messages {

/// The sending half: it sends small messages at once, and offers large ones.
///
/// Of the sends that have begun, the first are *posted*: all their bytes have gone, and they wait
/// only for the adapter. Then come the open offers, or one small message that is partly sent.
class Outbound {
 public:
  Outbound(Framer& framer, WaitingTransfers& sends, const Terms& terms, std::size_t grant_threshold,
           Statistics& statistics) noexcept
      : framer_(framer),
        sends_(framer.link(), sends),
        supplier_(framer, grant_threshold, statistics),
        terms_(terms),
        statistics_(statistics) {}

  /// Sends what credits and room allow, and completes the sends that are done.
  void advance() noexcept {
    if (!is_idle()) send_all();
  }

  /// Whether more credit would change nothing.
  [[nodiscard]] bool is_idle() const noexcept { return sends_.empty() && withdrawals_.empty(); }
  /// The short way, for a send that no other comes before: writes the header of its one frame, and
  /// counts it as sent. False if it cannot go so.
  bool send_directly(Transfer& send, std::byte* frame) noexcept {
    const auto size = static_cast<std::uint32_t>(send.size);
    if (size > terms_.max_eager_size || size > framer_.frame_size() || next_flags_ != 0 ||
        !withdrawals_.empty() || framer_.window() == 0 || !framer_.has_credit()) {
      return false;
    }
    framer_.write_header(frame, {Kind::first, 0, 0, size});
    count_sent_eagerly(send, 1);
    return true;
  }

  // These throw a `Violation`.
  void on_demand(const Header& header, const std::optional<Target>& target);
  void on_skip(std::uint32_t number);

  /// For the sends that have begun.
  void cancel(Cancellation which) noexcept;
  void fail_later_ones(error_code error) noexcept { sends_.fail_later_ones(error); }
  /// Fails the sends that are not posted, and later ones. True if the peer still expects something
  /// of one.
  bool give_up(error_code error) noexcept;
  /// The queue pair is gone. The posted sends complete with `error`.
  void end(error_code error) noexcept;

  /// Whether a send has bytes left that have not gone.
  [[nodiscard]] bool has_unsent() const noexcept {
    return !offers_.empty() || eager_send_ != nullptr || sends_.has_waiting();
  }
  /// Messages of which all bytes have gone, modulo 2^32.
  [[nodiscard]] std::uint32_t transferred() const noexcept {
    return static_cast<std::uint32_t>(statistics_.messages_sent - skipped_);
  }
  /// What is left to send of the open offers.
  [[nodiscard]] std::uint64_t offered_bytes() const noexcept {
    std::uint64_t bytes = 0;
    for (const Offer& offer : offers_) bytes += offer.send->size;
    return bytes - supplier_.sent();
  }
  [[nodiscard]] bool has_withdrawals() const noexcept { return !withdrawals_.empty(); }
  /// Whether a send that cannot be cancelled waits for the peer.
  [[nodiscard]] bool is_midway() const noexcept { return supplier_.is_midway(); }
  /// Whether the adapter may still read the buffers of a send.
  [[nodiscard]] bool has_posted() const noexcept { return posted_ != 0; }
  [[nodiscard]] std::uint64_t progress() const noexcept { return supplier_.progress(); }

 private:
  struct Offer {
    Transfer* send;
    std::uint32_t number;
    /// How many earlier offers were withdrawn while this one was open.
    std::uint8_t round;
    std::uint64_t unanswered;
  };
  using Offers = boost::container::static_vector<Offer, max_open_offers>;

  void send_all() noexcept;
  bool continue_begun() noexcept;
  bool send_eagerly(Transfer& send) noexcept;
  bool send_more() noexcept;
  bool note_stall(bool peer_lacks_room) noexcept;
  bool offer(Transfer& send) noexcept;
  void serve_demands() noexcept;
  void close_first_offer() noexcept;
  void withdraw(Offers::iterator offer) noexcept;
  Offers::iterator find_offer(std::uint32_t number);
  void count_sent(Transfer& send) noexcept;
  void count_sent_eagerly(Transfer& send, std::uint16_t units) noexcept {
    framer_.use_window(units);
    statistics_.bytes_copied += send.size;
    count_sent(send);
  }
  void complete_posted() noexcept;

  Framer& framer_;
  Pipeline sends_;
  Supplier supplier_;
  Terms terms_;
  Statistics& statistics_;
  std::size_t posted_ = 0;
  std::uint64_t skipped_ = 0;

  Transfer* eager_send_ = nullptr;
  SegmentCursor eager_cursor_;
  std::uint32_t eager_left_ = 0;
  /// For the next FIRST or OFFER.
  std::uint8_t next_flags_ = 0;
  /// `Statistics::messages_sent` when a send last had to wait.
  std::uint64_t stalled_at_ = UINT64_MAX;

  Offers offers_;
  std::uint32_t next_number_ = 0;
  boost::container::static_vector<Demand, max_open_answers> demands_;
  /// Numbers whose WITHDRAW has yet to be sent.
  boost::container::static_vector<std::uint32_t, max_open_offers> withdrawals_;
};

}  // namespace asio_rdma::detail::messages
