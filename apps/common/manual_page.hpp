#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/command_line.hpp"

namespace programs {

/// What `--help` says, in the language of man(7). `flags` are all that it lists, in its words.
std::string manual_page(const Program& program, const std::vector<Flag>& flags,
                        std::string_view exit_status);

}  // namespace programs
