#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <span>

namespace asio_rdma::test {

/// A fuzzer's input, to be read from the front. Past its end all numbers are 0.
class Script {
 public:
  explicit Script(std::span<const std::byte> bytes) : rest_(bytes) {}

  [[nodiscard]] bool has_ended() const { return rest_.empty(); }

  std::span<const std::byte> take(std::size_t most) {
    const auto taken = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  template <class Number>
  Number number() {
    std::uint64_t value = 0;
    for (const std::byte byte : take(sizeof(Number)))
      value = value << 8 | std::to_integer<unsigned>(byte);
    return static_cast<Number>(value);
  }

 private:
  std::span<const std::byte> rest_;
};

inline void insist(bool holds) {
  if (!holds) std::abort();
}

}  // namespace asio_rdma::test
