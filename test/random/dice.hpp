#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>

namespace asio_rdma::test {

/// Random choices that depend on the seed alone, with any standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t word() { return engine_(); }
  std::size_t below(std::size_t limit) { return word() % limit; }
  std::size_t between(std::size_t least, std::size_t most) {
    return least + below(most - least + 1);
  }
  bool one_in(std::size_t count) { return below(count) == 0; }

  template <class Value = std::size_t>
  Value pick(std::initializer_list<std::type_identity_t<Value>> values) {
    return values.begin()[below(values.size())];
  }

  /// From 0 to `most`. Every magnitude is as likely, and limits and powers of two are favoured.
  std::size_t size(std::size_t most) {
    if (one_in(8)) return most - below(std::min<std::size_t>(most, 2) + 1);
    const std::size_t power = std::size_t{1} << below(std::bit_width(most) + 1U);
    return std::min(most, one_in(3) ? power + below(3) - 1 : below(power + 1));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace asio_rdma::test
