#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdint>
#include <vector>

namespace programs {

/// Percentiles of any number of durations, in fixed memory and to within 0.4%.
class Histogram {
 public:
  using Duration = std::chrono::nanoseconds;

  void add(Duration duration) {
    // Buckets widen with the value: it is known by its length in bits, and its leading bits.
    const auto value = static_cast<std::uint64_t>(duration.count());
    const auto shift = static_cast<unsigned>(std::bit_width(value >> leading_bits));
    ++buckets_[(shift << leading_bits) + (value >> shift)];
    ++count_;
    min_ = std::min(min_, duration);
    max_ = std::max(max_, duration);
  }

  // Each needs at least one duration. The extremes are exact.
  [[nodiscard]] Duration min() const { return min_; }
  [[nodiscard]] Duration max() const { return max_; }
  [[nodiscard]] Duration percentile(double percent) const;

 private:
  static constexpr unsigned leading_bits = 8;

  std::vector<std::uint64_t> buckets_ = std::vector<std::uint64_t>(64U << leading_bits);
  std::uint64_t count_ = 0;
  Duration min_ = Duration::max();
  Duration max_ = Duration::zero();
};

}  // namespace programs
