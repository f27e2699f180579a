#include "common/escape.hpp"

namespace programs {

std::string escape(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string escaped;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    if (code >= ' ' && code <= '~' && code != '\\') {
      escaped += character;
    } else {
      escaped += {'\\', 'x', digits[code / 16], digits[code % 16]};
    }
  }
  return escaped;
}

}  // namespace programs
