#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace programs {

/// A mistake in the command line. It ends the program with status 2.
struct WrongCall : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Flag {
  std::string name;
  char letter = 0;
  std::string value_name;  ///< Empty for a switch.
  std::string fallback;    ///< The value if the flag is not given.
  std::string help;
  bool has_styles = false;  ///< A switch that also takes `--name=STYLE`, but no separate word.
};

/// Another tool's spelling of one of our flags.
struct Alias {
  std::string name;
  char letter = 0;
  std::string meaning;  ///< The name of our flag.
};

/// What a program takes, and what `--help` says of it.
struct Program {
  std::string name;
  std::string synopsis;
  std::string summary;
  std::vector<Flag> flags;
  std::string positional;  ///< The flag that a bare word sets, if any.
  std::vector<Alias> aliases;
  std::map<std::string, std::string> hints;  ///< Advice on flags that only other tools have.
  std::string examples;
};

/// The flags of one call, by their long names.
class Arguments {
 public:
  /// Throws `WrongCall`.
  Arguments(const Program& program, int argc, const char* const* argv);

  [[nodiscard]] bool has(const std::string& name) const { return given_.contains(name); }

  /// The flag's value, or else its fallback.
  [[nodiscard]] const std::string& text(const std::string& name) const {
    return has(name) ? given_.at(name) : fallbacks_.at(name);
  }

  /// `parser(text(name), extra...)`, whose `std::invalid_argument` becomes a `WrongCall`.
  template <class Parser, class... Extra>
  auto parse(const std::string& name, Parser parser, const Extra&... extra) const {
    try {
      return std::invoke(parser, text(name), extra...);
    } catch (const std::invalid_argument& error) {
      throw WrongCall("--" + name + ": " + error.what());
    }
  }

  /// Throws `WrongCall` if both flags are given.
  void forbid_together(const std::string& first, const std::string& second) const;

 private:
  std::map<std::string, std::string> given_;
  std::map<std::string, std::string> fallbacks_;
};

/// All of a `main`: answers `--help`, `--manual` and `--version`, or else runs `body`, and turns
/// what that throws into a message and an exit status.
int run_program(const Program& program, int argc, const char* const* argv,
                const std::function<void(const Arguments&)>& body);

/// Writes lines to standard error.
void print_note(const std::string& text);

/// Writes one line to standard error, after the running program's name.
void say(std::string_view line);

/// Writes one line to standard output at once, or throws.
void print_result(std::string_view line);

}  // namespace programs
