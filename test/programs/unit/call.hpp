#pragma once

#include <doctest/doctest.h>

#include <sstream>
#include <string>
#include <vector>

#include "common/command_line.hpp"

namespace programs {

/// The arguments of a command line, which is split at spaces.
inline Arguments arguments_of(const Program& program, const std::string& line) {
  std::vector<std::string> words{program.name};
  std::istringstream rest(line);
  for (std::string word; rest >> word;) words.push_back(word);
  std::vector<const char*> pointers;
  pointers.reserve(words.size());
  for (const std::string& word : words) pointers.push_back(word.c_str());
  return {program, static_cast<int>(pointers.size()), pointers.data()};
}

/// Checks that `read(line)` is a wrong call, whose message contains `part`.
template <class Read>
void check_wrong_call(Read read, const std::string& line, const std::string& part) {
  std::string message = "no wrong call";
  try {
    read(line);
  } catch (const WrongCall& error) {
    message = error.what();
  }
  CHECK_MESSAGE(message.find(part) != std::string::npos, line, " gives: ", message);
}

}  // namespace programs
