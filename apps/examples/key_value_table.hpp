// The layout of the key-value store: a hash table in the server's memory, which only clients touch.
// A key lives in the first slot, from its home on, that is empty or its own. None is ever removed.

#pragma once

#include <array>
#include <boost/crc.hpp>
#include <boost/endian/arithmetic.hpp>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

namespace key_value {

// That of zeros is zero, so a table of zeros is a valid, empty one.
using Crc = boost::crc_optimal<64, 0x42f0e1eba9ea3693, 0, 0, false, false>;

struct Record {
  boost::endian::big_uint64_t checksum;
  std::array<char, 48> key_bytes;  // Both are padded with zeros.
  std::array<char, 192> value_bytes;

  static Record make(const std::string& key, const std::string& value) {
    Record record{};
    if (key.empty() || key.size() > sizeof key_bytes || value.size() > sizeof value_bytes) {
      throw std::length_error("a key has 1 to 48 bytes, and a value at most 192");
    }
    key.copy(record.key_bytes.data(), key.size());
    value.copy(record.value_bytes.data(), value.size());
    record.checksum = record.compute_checksum();
    return record;
  }

  [[nodiscard]] std::string key() const {
    return {key_bytes.data(), strnlen(key_bytes.data(), key_bytes.size())};
  }

  [[nodiscard]] std::string value() const {
    return {value_bytes.data(), strnlen(value_bytes.data(), value_bytes.size())};
  }

  // A READ that overlaps a WRITE may return any mixture of old and new bytes.
  [[nodiscard]] bool is_torn() const { return checksum != compute_checksum(); }

  [[nodiscard]] std::uint64_t compute_checksum() const {
    Crc crc;
    crc.process_bytes(key_bytes.data(), key_bytes.size());
    crc.process_bytes(value_bytes.data(), value_bytes.size());
    return crc.checksum();
  }
};

struct Slot {
  alignas(8) std::uint64_t lock;  // Writers take it. Readers ignore it.
  Record record;
};

constexpr std::size_t slot_count = 256;

// Where in the table the slot lies that is `step` after the key's home.
inline std::size_t slot_offset(const std::string& key, std::size_t step) {
  Crc crc;
  crc.process_bytes(key.data(), key.size());
  return (crc.checksum() + step) % slot_count * sizeof(Slot);
}

}  // namespace key_value
