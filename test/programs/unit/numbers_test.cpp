#include "common/numbers.hpp"

#include <doctest/doctest.h>

#include <stdexcept>

#include "chance.hpp"

using namespace programs;

TEST_CASE("a size takes a suffix in any letter case") {
  for (const char* text : {"4096", "4096B", "4k", "4K", "4kb", "4KiB", "4KIB", "4 KiB"}) {
    CHECK(parse_size(text) == 4096);
  }
  CHECK(parse_size("0") == 0);
  CHECK(parse_size("1M") == 1U << 20);
  CHECK(parse_size("3g") == 3U << 30);
}

TEST_CASE("what is no size is refused") {
  for (const char* text :
       {"", "k", "-1", "+1", " 1", "1.5k", "0x10", "4kk", "4T", "1e3", "18446744073709551616"}) {
    CHECK_THROWS_AS(parse_size(text), std::invalid_argument);
  }
}

TEST_CASE("every size reads back as it is printed") {
  Chance chance;
  for (int round = 0; round < 10000; ++round) {
    const std::uint64_t shift = chance.below(40);
    const std::uint64_t size = chance.any_magnitude() << shift;
    REQUIRE(parse_size(format_size(size)) == size);
  }
}

TEST_CASE("a suffix never makes a size wrap round") {
  Chance chance;
  for (int round = 0; round < 2000; ++round) {
    const std::uint64_t number = chance.any_magnitude();
    const std::string text = std::to_string(number) + "G";
    if (number >> 34 == 0) {
      REQUIRE(parse_size(text) == number << 30);
    } else {
      REQUIRE_THROWS_AS(parse_size(text), std::invalid_argument);
    }
  }
}

TEST_CASE("an integer must be whole and in range") {
  CHECK(parse_integer("1", 1, 9) == 1);
  CHECK(parse_integer("9", 1, 9) == 9);
  for (const char* text : {"", "0", "10", "-1", "1x", "1.0"}) {
    CHECK_THROWS_AS(parse_integer(text, 1, 9), std::invalid_argument);
  }
}

TEST_CASE("seconds may have a fraction, and must be finite and above zero") {
  CHECK(parse_seconds("0.25").count() == 250'000'000);
  for (const char* text : {"", "0", "-1", "nan", "inf", "1e300", "1x"}) {
    CHECK_THROWS_AS(parse_seconds(text), std::invalid_argument);
  }
}

TEST_CASE("a time takes a unit") {
  using namespace std::chrono_literals;
  for (const char* text : {"90", "90s", "90 S", "90sec", "90000ms", "1.5m", "1.5min", "0.025h"}) {
    CHECK(parse_seconds(text) == 90s);
  }
  CHECK(parse_seconds("7us") == 7us);
  for (const char* text : {"s", "0s", "1ss", "9000h"}) {
    CHECK_THROWS_AS(parse_seconds(text), std::invalid_argument);
  }
}

TEST_CASE("a count's k is a thousand, and its Ki 1024") {
  CHECK(parse_count("1k", 1, UINT64_MAX) == 1000);
  CHECK(parse_count("2M", 1, UINT64_MAX) == 2'000'000);
  CHECK(parse_count("1Ki", 1, UINT64_MAX) == 1024);
  for (const char* text : {"0k", "2k", "1kb", "18446744073709552k"}) {
    CHECK_THROWS_AS(parse_count(text, 1, 1999), std::invalid_argument);
  }
}
