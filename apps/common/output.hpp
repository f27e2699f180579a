#pragma once

#include <string>
#include <string_view>

// All that the programs print. Results go to standard output, and the rest to standard error.

namespace programs {

/// Writes one line to standard output at once, or throws.
void print_result(std::string_view line);

/// Writes lines to standard error.
void print_note(const std::string& text);

/// Writes one line to standard error, after the running program's name.
void say(std::string_view line);

/// Redraws a terminal's line of progress. Whatever is printed next erases that line first.
void show_status(const std::string& line);
void erase_status();

/// Makes standard error a Mermaid diagram, in which all notes are comments.
void begin_diagram();

}  // namespace programs
