#include "common/output.hpp"

#include <cerrno>
#include <iostream>
#include <sstream>
#include <system_error>
#include <utility>

namespace programs {
namespace {

constexpr const char* erase_line = "\r\033[K";

bool within_diagram = false;
bool status_is_shown = false;

}  // namespace

void print_result(std::string_view line) {
  erase_status();
  if (!(std::cout << line << '\n' << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

void print_note(const std::string& text) {
  erase_status();
  std::string lines;
  std::istringstream rest(text);
  for (std::string line; std::getline(rest, line);) {
    lines += (within_diagram ? "%% " : "") + line + '\n';
  }
  // In one piece, so that processes which share a terminal do not mix their lines.
  std::cerr << lines;
}

void say(std::string_view line) {
  print_note(std::string(program_invocation_short_name).append(": ").append(line));
}

void show_status(const std::string& line) {
  std::cerr << erase_line + line;
  status_is_shown = true;
}

void erase_status() {
  if (std::exchange(status_is_shown, false)) std::cerr << erase_line;
}

void begin_diagram() {
  std::cerr << "sequenceDiagram\n  participant program\n  participant kernel\n";
  within_diagram = true;
}

}  // namespace programs
