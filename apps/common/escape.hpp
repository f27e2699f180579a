#pragma once

#include <string>
#include <string_view>

namespace programs {

/// Makes untrusted text safe for a terminal: all but printable ASCII becomes `\xNN`, as does `\`.
std::string escape(std::string_view text);

}  // namespace programs
