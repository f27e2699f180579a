#pragma once

#include <chrono>
#include <string>

namespace asio_rdma::detail {

using Clock = std::chrono::steady_clock;

constexpr Clock::time_point never = Clock::time_point::max();

/// When a limit that begins at `start` runs out. Zero means no limit, and so does one that
/// overflows.
constexpr Clock::time_point expiry(Clock::time_point start, Clock::duration limit) noexcept {
  return limit <= Clock::duration::zero() || limit >= never - start ? never : start + limit;
}

/// "30 s", "250 ms" or "640 us".
inline std::string to_string(Clock::duration duration) {
  const auto count = std::chrono::duration_cast<std::chrono::microseconds>(duration).count();
  if (count >= 1'000'000 && count % 1'000'000 == 0) return std::to_string(count / 1'000'000) + " s";
  if (count >= 10'000 || (count >= 1'000 && count % 1'000 == 0)) {
    return std::to_string(count / 1'000) + " ms";
  }
  return std::to_string(count) + " us";
}

}  // namespace asio_rdma::detail
