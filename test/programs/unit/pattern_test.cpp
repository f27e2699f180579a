#include "common/pattern.hpp"

#include <doctest/doctest.h>

#include <vector>

#include "chance.hpp"

using programs::Pattern;

TEST_CASE("any flipped bit is found at its offset") {
  Chance chance;
  for (std::size_t size = 1; size < 300; ++size) {
    const Pattern pattern(chance.any_magnitude());
    std::vector<std::byte> bytes(size);
    pattern.fill(bytes);
    REQUIRE_FALSE(pattern.find_mismatch(bytes));
    const std::size_t offset = chance.below(size);
    bytes[offset] ^= std::byte{1} << chance.below(8);
    REQUIRE(pattern.find_mismatch(bytes) == offset);
  }
}

TEST_CASE("the bytes of another iteration or offset do not pass") {
  const Pattern start(1);
  std::vector<std::byte> bytes(64);
  start.fill(bytes);
  for (std::uint64_t distance = 1; distance < 1000; ++distance) {
    REQUIRE(start.for_iteration(distance).find_mismatch(bytes));
    REQUIRE(start.skip(8 * distance).find_mismatch(bytes));
  }
  CHECK(start.for_iteration(1).find_mismatch(std::span(bytes).first(1)));
  CHECK_FALSE(start.skip(16).find_mismatch(std::span(bytes).subspan(16)));
}
