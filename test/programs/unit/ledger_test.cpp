#include "rdma_client/ledger.hpp"

#include <doctest/doctest.h>

using namespace programs;
using namespace std::chrono_literals;

namespace {

constexpr Clock::time_point outset{1h};

/// Datagrams that were sent a microsecond apart.
Ledger ledger_with(std::uint32_t first_number, int datagrams) {
  Ledger ledger(first_number);
  for (int index = 0; index < datagrams; ++index) ledger.record_send(outset + index * 1us);
  return ledger;
}

}  // namespace

TEST_CASE("an echo counts once, in any order, even where the numbers wrap round") {
  Ledger ledger = ledger_with(UINT32_MAX, 3);
  CHECK(ledger.record_echo(1, outset + 1ms).value().sent == outset + 2us);
  CHECK_FALSE(ledger.record_echo(1, outset + 1ms));
  CHECK(ledger.record_echo(UINT32_MAX, outset + 1ms));
  CHECK_FALSE(ledger.record_echo(UINT32_MAX, outset + 1ms));
  CHECK_FALSE(ledger.record_echo(2, outset + 1ms));
  CHECK(ledger.awaited() == 1);
  CHECK(ledger.record_echo(0, outset + 1ms));
  CHECK(ledger.is_settled());
}

TEST_CASE("a late echo takes its loss back, until the datagram is forgotten") {
  Ledger ledger = ledger_with(0, 3);
  CHECK(ledger.record_echo(2, outset + 1ms));
  CHECK(ledger.write_off(outset + 49ms) == 0);
  CHECK(ledger.write_off(outset + 51ms) == 2);
  CHECK(ledger.record_echo(1, outset + 1s).value().was_lost);
  CHECK(ledger.awaited() == 0);
  CHECK_FALSE(ledger.is_settled());
  CHECK(ledger.write_off(outset + Ledger::lifetime) == 0);
  CHECK(ledger.is_settled());
  CHECK_FALSE(ledger.record_echo(0, outset + 3s));
}

TEST_CASE("in silence datagrams are given up one at a time, and all within their lifetime") {
  Ledger ledger = ledger_with(0, 100);
  CHECK(ledger.write_off(outset + 100ms) == 1);
  CHECK(ledger.write_off(outset + 150ms) == 1);
  CHECK(ledger.write_off(outset + Ledger::lifetime + 1ms) == 98);
  CHECK(ledger.is_settled());
}

TEST_CASE("a slow link gets two round trips before a datagram is overdue") {
  Ledger ledger = ledger_with(0, 2);
  CHECK(ledger.record_echo(0, outset + 200ms));
  CHECK(ledger.write_off(outset + 399ms) == 0);
  CHECK(ledger.write_off(outset + 401ms) == 1);
}
