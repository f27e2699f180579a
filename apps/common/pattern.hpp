#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace programs {

/// A place in an endless sequence of distinct 64-bit words, from which test data is cut.
///
/// Bytes that are stale, shifted, or meant for another connection come from another place, and so
/// do not match.
class Pattern {
 public:
  /// Word N is N times this, little-endian. It is odd, so no word repeats.
  static constexpr std::uint64_t step = 0x9e3779b97f4a7c15;

  explicit Pattern(std::uint64_t position) : position_(position) {}

  /// A place so far along that the data of two iterations never overlaps.
  [[nodiscard]] Pattern for_iteration(std::uint64_t iteration) const {
    return Pattern(position_ + iteration * 0x1'0000'0001);
  }

  /// The place `bytes` further on, which must be a multiple of 8.
  [[nodiscard]] Pattern skip(std::uint64_t bytes) const { return Pattern(position_ + bytes / 8); }

  void fill(std::span<std::byte> bytes) const;

  /// The offset of the first byte that `fill` would not have written.
  [[nodiscard]] std::optional<std::size_t> find_mismatch(std::span<const std::byte> bytes) const;

 private:
  std::uint64_t position_;
};

/// The bytes of an Asio buffer.
template <class Buffer>
std::span<std::byte> bytes_of(const Buffer& buffer) {
  return {static_cast<std::byte*>(buffer.data()), buffer.size()};
}

}  // namespace programs
