#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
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
  std::vector<std::string> positionals;  ///< The flags that bare words set, in order.
  std::vector<Alias> aliases;
  /// Advice for those who know other tools, by flag: on one that is unknown here, as it is typed,
  /// and on one of ours that is misused, by its long name. A key may list several, with spaces.
  std::map<std::string, std::string> hints;
  std::string examples;
};

/// The flags of one call, by their long names.
class Arguments {
 public:
  /// Throws `WrongCall`.
  Arguments(const Program& program, int argc, const char* const* argv);

  [[nodiscard]] bool has(const std::string& name) const { return given_.contains(name); }

  [[nodiscard]] std::optional<std::string> given(const std::string& name) const {
    return has(name) ? std::optional(given_.at(name)) : std::nullopt;
  }

  [[nodiscard]] const std::string& fallback(const std::string& name) const {
    return fallbacks_.at(name);
  }

  /// The flag's value, or else its fallback.
  [[nodiscard]] const std::string& text(const std::string& name) const {
    return has(name) ? given_.at(name) : fallback(name);
  }

  /// `parser(text(name), extra...)`, whose `std::invalid_argument` becomes a `WrongCall`.
  template <class Parser, class... Extra>
  auto parse(const std::string& name, Parser parser, const Extra&... extra) const {
    try {
      return std::invoke(parser, text(name), extra...);
    } catch (const std::invalid_argument& error) {
      throw WrongCall("--" + name + ": " + error.what() + hint_on("--" + name));
    }
  }

  /// Throws `WrongCall` if both flags are given.
  void forbid_together(const std::string& first, const std::string& second) const;

 private:
  [[nodiscard]] std::string hint_on(const std::string& flag) const;

  std::map<std::string, std::string> hints_;
  std::map<std::string, std::string> given_;
  std::map<std::string, std::string> fallbacks_;
};

/// All of a `main`: answers `--help`, `--manual` and `--version`, or else runs `body`, and turns
/// what that throws into a message and an exit status.
int run_program(const Program& program, int argc, const char* const* argv,
                const std::function<void(const Arguments&)>& body);

}  // namespace programs
