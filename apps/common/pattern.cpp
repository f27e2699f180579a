#include "common/pattern.hpp"

#include <array>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <cstring>

namespace programs {
namespace {

using boost::endian::native_to_little;

constexpr std::size_t word_size = sizeof(std::uint64_t);

std::byte byte_of(std::uint64_t word, std::size_t offset) {
  return std::bit_cast<std::array<std::byte, word_size>>(
      native_to_little(word))[offset % word_size];
}

}  // namespace

void Pattern::fill(std::span<std::byte> bytes) const {
  std::uint64_t word = position_ * step;
  std::size_t offset = 0;
  for (; bytes.size() - offset >= word_size; offset += word_size, word += step) {
    const std::uint64_t stored = native_to_little(word);
    std::memcpy(bytes.data() + offset, &stored, word_size);
  }
  for (; offset < bytes.size(); ++offset) bytes[offset] = byte_of(word, offset);
}

std::optional<std::size_t> Pattern::find_mismatch(std::span<const std::byte> bytes) const {
  std::uint64_t word = position_ * step;
  std::size_t offset = 0;
  for (; bytes.size() - offset >= word_size; offset += word_size, word += step) {
    std::uint64_t stored = 0;
    std::memcpy(&stored, bytes.data() + offset, word_size);
    if (stored != native_to_little(word)) break;
  }
  // What is left begins with a word that differs, or is shorter than one.
  for (; offset < bytes.size(); ++offset) {
    if (bytes[offset] != byte_of(word, offset)) return offset;
  }
  return std::nullopt;
}

}  // namespace programs
