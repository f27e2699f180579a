#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>

#include "rdma_client/meter.hpp"

namespace programs {

/// Which datagrams of one socket have come back. It does no I/O and reads no clock.
///
/// A datagram is awaited at first. Once overdue it counts as lost and makes room for another, but
/// its echo can still undo that until the datagram is forgotten.
class Ledger {
 public:
  /// The least wait before a datagram is overdue. A slow link gets two round trips.
  static constexpr std::chrono::milliseconds least_patience{50};
  /// How long after its send a datagram is forgotten.
  static constexpr std::chrono::seconds lifetime{2};

  struct Echo {
    Clock::time_point sent;
    bool was_lost = false;
  };

  /// Numbers count on from `first_number`, and wrap round.
  explicit Ledger(std::uint32_t first_number) : first_number_(first_number) {}

  [[nodiscard]] std::uint32_t next_number() const {
    return first_number_ + static_cast<std::uint32_t>(entries_.size());
  }

  /// Enters the datagram with `next_number()`.
  void record_send(Clock::time_point now);

  /// Nothing for a duplicate, or for a number that is forgotten or was never sent.
  std::optional<Echo> record_echo(std::uint32_t number, Clock::time_point now);

  /// Gives up on overdue datagrams and returns how many. To be called every so often.
  std::size_t write_off(Clock::time_point now);

  [[nodiscard]] std::size_t awaited() const { return awaited_; }

  /// Whether no echo could change the counts any more.
  [[nodiscard]] bool is_settled() const { return entries_.empty(); }

 private:
  enum class State { awaited, lost, echoed };

  struct Entry {
    Clock::time_point sent;
    State state = State::awaited;
  };

  void forget_settled(Clock::time_point now);

  std::deque<Entry> entries_;  ///< By number, from `first_number_`.
  std::uint32_t first_number_;
  std::size_t awaited_ = 0;
  Clock::duration patience_ = least_patience;
  Clock::time_point newest_echoed_send_ = Clock::time_point::min();
};

}  // namespace programs
