#pragma once

#include <cstdint>
#include <random>
#include <string>

/// Seeded, so that a failure repeats.
class Chance {
 public:
  std::uint64_t below(std::uint64_t bound) { return engine_() % bound; }

  /// Small numbers are as likely as large ones.
  std::uint64_t any_magnitude() {
    const std::uint64_t shift = below(64);
    return engine_() >> shift;
  }

  std::string bytes(std::size_t size) {
    std::string text(size, '\0');
    for (char& byte : text) byte = static_cast<char>(engine_());
    return text;
  }

 private:
  std::mt19937_64 engine_{7471};
};
