#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

// Numbers as people write them. Each parser throws `std::invalid_argument`, saying what it takes.

namespace programs {

inline constexpr std::uint64_t kibibyte = 1024;
inline constexpr std::uint64_t mebibyte = 1024 * kibibyte;

/// "4096", "4k", "4KB" or "4KiB", and likewise M and G, in any letter case. All are powers of 1024.
std::uint64_t parse_size(std::string_view text);

std::uint64_t parse_integer(std::string_view text, std::uint64_t least, std::uint64_t most);

/// An integer that may end in k, M or G. Those are powers of 1000 here, and Ki, Mi and Gi of 1024.
std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most);

/// "10", "0.5", "1s", "250ms", "2m", "2min" or "1h": above zero, and at most a year.
std::chrono::nanoseconds parse_seconds(std::string_view text);

/// "5 s" or "0.25 s".
std::string format_seconds(std::chrono::duration<double> time);

/// Exact, in the largest unit that divides it: "100 B", "4 KiB". `parse_size` reads it back.
std::string format_size(std::uint64_t bytes);

std::string to_lower_case(std::string_view text);

}  // namespace programs
