#include "rdma_client/histogram.hpp"

#include <cmath>

namespace programs {

Histogram::Duration Histogram::percentile(double percent) const {
  const auto rank =
      static_cast<std::uint64_t>(std::ceil(percent * static_cast<double>(count_) / 100));
  std::uint64_t seen = 0;
  for (std::size_t index = 0; index < buckets_.size(); ++index) {
    seen += buckets_[index];
    if (seen < rank) continue;
    const std::size_t shift = index >> leading_bits;
    const std::uint64_t lowest = std::uint64_t{index % (1U << leading_bits)} << shift;
    const std::uint64_t middle = lowest + (std::uint64_t{1} << shift) / 2;
    return std::clamp(Duration(static_cast<Duration::rep>(middle)), min_, max_);
  }
  return max_;
}

}  // namespace programs
