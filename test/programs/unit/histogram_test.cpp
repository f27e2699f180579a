#include "rdma_client/histogram.hpp"

#include <doctest/doctest.h>

#include <cstdlib>

#include "chance.hpp"

using programs::Histogram;

TEST_CASE("percentiles are within 0.4% of the exact ones, at any magnitude") {
  Chance chance;
  Histogram histogram;
  std::vector<std::int64_t> values(1000);
  for (std::int64_t& value : values) {
    value = static_cast<std::int64_t>(chance.any_magnitude() / 2);
    histogram.add(Histogram::Duration(value));
  }
  std::sort(values.begin(), values.end());
  CHECK(histogram.min().count() == values.front());
  CHECK(histogram.max().count() == values.back());
  for (std::size_t percent = 1; percent <= 100; ++percent) {
    const std::int64_t exact = values[percent * 10 - 1];
    const std::int64_t found = histogram.percentile(static_cast<double>(percent)).count();
    REQUIRE(std::abs(found - exact) <= exact / 250);
  }
}

TEST_CASE("a single duration is every percentile") {
  Histogram histogram;
  histogram.add(Histogram::Duration(123456789));
  CHECK(histogram.percentile(50).count() == 123456789);
  CHECK(histogram.percentile(99.9).count() == 123456789);
}
