#pragma once

#include <algorithm>
#include <cstddef>
#include <iomanip>
#include <optional>
#include <span>
#include <sstream>
#include <string>

namespace programs {

/// The start of the first buffer that it is shown, kept to be printed once the clock has stopped.
class Glimpse {
 public:
  void take(std::span<const std::byte> bytes) {
    if (!text_) text_ = describe(bytes);
  }

  /// Nothing if it has seen no buffer.
  [[nodiscard]] const std::optional<std::string>& text() const { return text_; }

 private:
  static std::string describe(std::span<const std::byte> bytes) {
    constexpr std::size_t shown = 16;
    std::ostringstream text;
    text << bytes.size() << " bytes:" << std::hex << std::setfill('0');
    for (const std::byte byte : bytes.first(std::min(bytes.size(), shown))) {
      text << ' ' << std::setw(2) << std::to_integer<unsigned>(byte);
    }
    if (bytes.size() > shown) text << " ...";
    return text.str();
  }

  std::optional<std::string> text_;
};

/// A connection's buffer on either side of its first operation.
struct Glimpses {
  Glimpse before;
  Glimpse after;
};

}  // namespace programs
