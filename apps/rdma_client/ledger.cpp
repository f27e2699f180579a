#include "rdma_client/ledger.hpp"

#include <algorithm>

namespace programs {

void Ledger::record_send(Clock::time_point now) {
  entries_.push_back({.sent = now});
  ++awaited_;
}

std::optional<Ledger::Echo> Ledger::record_echo(std::uint32_t number, Clock::time_point now) {
  const std::uint32_t index = number - first_number_;
  if (index >= entries_.size() || entries_[index].state == State::echoed) return std::nullopt;

  Entry& entry = entries_[index];
  const Echo echo{.sent = entry.sent, .was_lost = entry.state == State::lost};
  if (!echo.was_lost) --awaited_;
  entry.state = State::echoed;
  patience_ = std::clamp<Clock::duration>(2 * (now - echo.sent), least_patience, lifetime);
  newest_echoed_send_ = std::max(newest_echoed_send_, echo.sent);
  forget_settled(now);
  return echo;
}

std::size_t Ledger::write_off(Clock::time_point now) {
  std::size_t count = 0;
  for (Entry& entry : entries_) {
    const Clock::duration age = now - entry.sent;
    if (age < patience_) break;
    if (entry.state != State::awaited) continue;
    // Unless a later datagram has come back, the server may only be slow. Replacing all that are
    // in flight would then overrun it, and cause the loss that is to be measured.
    const bool is_overtaken = entry.sent < newest_echoed_send_;
    if (count != 0 && !is_overtaken && age < lifetime) break;
    entry.state = State::lost;
    ++count;
  }
  awaited_ -= count;
  forget_settled(now);
  return count;
}

void Ledger::forget_settled(Clock::time_point now) {
  for (; !entries_.empty(); entries_.pop_front(), ++first_number_) {
    const Entry& oldest = entries_.front();
    if (oldest.state == State::awaited) return;
    if (oldest.state == State::lost && now - oldest.sent < lifetime) return;
  }
}

}  // namespace programs
