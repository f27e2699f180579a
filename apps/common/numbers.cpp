#include "common/numbers.hpp"

#include <array>
#include <cctype>
#include <charconv>
#include <limits>
#include <stdexcept>

#include "common/escape.hpp"

namespace programs {
namespace {

struct Unit {
  std::uint64_t bytes;
  std::string_view name;
  std::array<std::string_view, 3> spellings;
};

constexpr std::array<Unit, 4> units{{
    {1024 * mebibyte, "GiB", {"g", "gb", "gib"}},
    {mebibyte, "MiB", {"m", "mb", "mib"}},
    {kibibyte, "KiB", {"k", "kb", "kib"}},
    {1, "B", {"", "b", "bytes"}},
}};

[[noreturn]] void refuse(std::string_view text, const std::string& wanted) {
  throw std::invalid_argument("'" + escape(text) + "' is not " + wanted);
}

/// Reads a number off the front of `text`.
template <class Number>
bool take_number(std::string_view& text, Number& number) {
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(static_cast<std::size_t>(rest - text.data()));
  return error == std::errc();
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  std::string_view rest = text;
  std::uint64_t number = 0;
  if (take_number(rest, number)) {
    if (rest.starts_with(' ')) rest.remove_prefix(1);
    const std::string suffix = to_lower_case(rest);
    for (const Unit& unit : units) {
      if (number > std::numeric_limits<std::uint64_t>::max() / unit.bytes) continue;
      for (const std::string_view spelling : unit.spellings) {
        if (suffix == spelling) return number * unit.bytes;
      }
    }
  }
  refuse(text, "a size such as 4096, 4k or 1MiB");
}

std::uint64_t parse_integer(std::string_view text, std::uint64_t least, std::uint64_t most) {
  std::string_view rest = text;
  std::uint64_t number = 0;
  if (take_number(rest, number) && rest.empty() && number >= least && number <= most) return number;
  refuse(text, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
}

std::chrono::nanoseconds parse_seconds(std::string_view text) {
  constexpr double year = 365.0 * 24 * 60 * 60;
  std::string_view rest = text;
  double seconds = 0;
  if (take_number(rest, seconds) && rest.empty() && seconds > 0 && seconds <= year) {
    return std::chrono::ceil<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
  }
  refuse(text, "a number of seconds such as 10 or 0.5, above zero and at most a year");
}

std::string format_size(std::uint64_t bytes) {
  for (const Unit& unit : units) {
    if (bytes >= unit.bytes && bytes % unit.bytes == 0) {
      return std::to_string(bytes / unit.bytes) + " " + std::string(unit.name);
    }
  }
  return "0 B";
}

std::string to_lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lowered;
}

}  // namespace programs
