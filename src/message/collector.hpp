#pragma once

#include <asio_rdma/statistics.hpp>
#include <boost/container/static_vector.hpp>

#include "message/framer.hpp"
#include "message/pinner.hpp"
#include "message/pipeline.hpp"

namespace asio_rdma::detail::messages {

/// Brings offered messages into the buffers of receives, by grants where that pays and otherwise by
/// pulls. A receive begins when it is paired with an offer.
class Collector {
 public:
  struct Offer {
    std::uint32_t number = 0;
    std::uint64_t size = 0;
    /// How many earlier offers were withdrawn while this one was open.
    std::uint8_t round = 0;
    /// Its SKIP has yet to be sent.
    bool is_skipped = false;

    // Set once a receive has begun.
    Transfer* receive = nullptr;
    /// The receive is to be aborted if its offer comes to nothing.
    bool is_cancelled = false;
    std::uint64_t answered = 0;
    std::uint64_t arrived = 0;
    SegmentCursor next_to_answer{};
  };

  Collector(Framer& framer, Pipeline& receives, const Terms& terms, std::size_t grant_threshold,
            Statistics& statistics) noexcept
      : framer_(framer),
        link_(framer.link()),
        receives_(receives),
        pinner_(link_, Use::target, grant_threshold),
        terms_(terms),
        statistics_(statistics) {}

  // These throw a `Violation`.
  void on_offer(std::uint32_t number, std::uint64_t size);
  void on_piece(const Header& header, std::span<const std::byte> payload);
  void on_written(const Header& header);
  void on_withdraw(std::uint32_t number);

  [[nodiscard]] bool has_offers() const noexcept { return !offers_.empty(); }
  [[nodiscard]] std::size_t unanswered_offers() const noexcept {
    return static_cast<std::size_t>(std::ranges::count_if(
        offers_, [](const Offer& offer) { return offer.receive == nullptr && !offer.is_skipped; }));
  }
  [[nodiscard]] bool has_skips() const noexcept {
    return has_offers() && offers_.front().is_skipped;
  }
  /// Grows whenever bytes arrive.
  [[nodiscard]] std::uint64_t progress() const noexcept { return progress_; }

  /// Sends the answers that are due. Returns the offer that needs a receive next, if one does.
  Offer* answer() noexcept;
  /// Pairs `offer` with the first receive that waits.
  void begin(Offer& offer) noexcept;
  /// Does nothing if that offer has been withdrawn.
  void skip(std::uint32_t number) noexcept;

  /// For the receives that have begun.
  void cancel(Cancellation which) noexcept;
  /// Voids all offers, when the peer writes no more. Their receives wait again.
  void drop_all() noexcept;
  /// The caller will not ask for another answer. A receive that has had none waits again.
  void stop_answering() noexcept;

 private:
  /// A GRANT or PULL whose bytes have not all arrived.
  struct Answer {
    std::uint32_t number;
    std::uint32_t left;
    bool is_grant;
    SegmentCursor cursor;
    std::shared_ptr<const Pin> pin;
  };
  using Offers = boost::container::static_vector<Offer, max_open_offers>;

  bool answer_part(Offer& offer) noexcept;
  bool grant(Offer& offer, asio::mutable_buffer bytes, std::uint32_t key) noexcept;
  bool pull(Offer& offer, std::size_t size) noexcept;
  void note_answer(Offer& offer, std::uint32_t size, bool is_grant) noexcept;
  [[nodiscard]] bool is_for_grants(const Offer& offer,
                                   const asio::mutable_buffer& segment) const noexcept;
  void on_arrival(std::uint32_t size) noexcept;
  void drop_answers_from(Offers::iterator first) noexcept;

  Framer& framer_;
  Link& link_;
  Pipeline& receives_;
  Pinner pinner_;
  Terms terms_;
  Statistics& statistics_;
  Offers offers_;
  std::uint32_t next_number_ = 0;
  boost::container::static_vector<Answer, max_open_answers> answers_;
  std::uint64_t progress_ = 0;
};

}  // namespace asio_rdma::detail::messages
