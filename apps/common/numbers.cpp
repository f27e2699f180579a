#include "common/numbers.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <limits>
#include <optional>
#include <span>
#include <sstream>
#include <stdexcept>

#include "common/escape.hpp"

namespace programs {
namespace {

struct Suffix {
  std::string_view spelling;
  std::uint64_t factor;
};

constexpr std::uint64_t gibibyte = 1024 * mebibyte;
constexpr std::uint64_t billion = 1'000'000'000;

// clang-format off
constexpr auto size_suffixes = std::to_array<Suffix>({
    {"", 1}, {"b", 1}, {"bytes", 1}, {"k", kibibyte}, {"kb", kibibyte}, {"kib", kibibyte},
    {"m", mebibyte}, {"mb", mebibyte}, {"mib", mebibyte},
    {"g", gibibyte}, {"gb", gibibyte}, {"gib", gibibyte}});
constexpr auto count_suffixes = std::to_array<Suffix>({
    {"", 1}, {"k", 1000}, {"m", 1'000'000}, {"g", billion},
    {"ki", kibibyte}, {"mi", mebibyte}, {"gi", gibibyte}});
/// In nanoseconds.
constexpr auto time_suffixes = std::to_array<Suffix>({
    {"", billion}, {"s", billion}, {"sec", billion}, {"us", 1000}, {"ms", 1'000'000},
    {"m", 60 * billion}, {"min", 60 * billion}, {"h", 3600 * billion}});
// clang-format on

[[noreturn]] void refuse(std::string_view text, const std::string& wanted) {
  throw std::invalid_argument("'" + escape(text) + "' is not " + wanted);
}

/// A number times its suffix's factor, unless `text` is something else or the product overflows.
template <class Number>
std::optional<Number> read_scaled(std::string_view text, std::span<const Suffix> suffixes) {
  Number number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(rest - text.data()));
  if (text.starts_with(' ')) text.remove_prefix(1);
  const auto suffix = std::ranges::find(suffixes, to_lower_case(text), &Suffix::spelling);
  if (suffix == suffixes.end()) return std::nullopt;
  const auto factor = static_cast<Number>(suffix->factor);
  if (number > std::numeric_limits<Number>::max() / factor) return std::nullopt;
  return number * factor;
}

std::uint64_t parse_whole(std::string_view text, std::span<const Suffix> suffixes,
                          std::uint64_t least, std::uint64_t most) {
  const auto number = read_scaled<std::uint64_t>(text, suffixes);
  if (number && *number >= least && *number <= most) return *number;
  refuse(text, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  if (const auto size = read_scaled<std::uint64_t>(text, size_suffixes)) return *size;
  refuse(text, "a size such as 4096, 4k or 1MiB");
}

std::uint64_t parse_integer(std::string_view text, std::uint64_t least, std::uint64_t most) {
  return parse_whole(text, std::array{Suffix{"", 1}}, least, most);
}

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
  return parse_whole(text, count_suffixes, least, most);
}

std::chrono::nanoseconds parse_seconds(std::string_view text) {
  const std::chrono::duration<double, std::nano> time(
      read_scaled<double>(text, time_suffixes).value_or(0));
  if (time.count() > 0 && time <= std::chrono::days(365)) {
    return std::chrono::ceil<std::chrono::nanoseconds>(time);
  }
  refuse(text, "a time such as 10, 0.5s, 250ms or 2min, above zero and at most a year");
}

std::string format_seconds(std::chrono::duration<double> time) {
  std::ostringstream text;
  text << time.count() << " s";
  return text.str();
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::array units{" B", " KiB", " MiB", " GiB"};
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % kibibyte == 0 && unit + 1 < units.size(); ++unit) bytes /= kibibyte;
  return std::to_string(bytes) + units[unit];
}

std::string to_lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lowered;
}

}  // namespace programs
