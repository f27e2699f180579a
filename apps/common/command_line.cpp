#include "common/command_line.hpp"

#include <asio_rdma/version.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/positional_options.hpp>
#include <cerrno>
#include <csignal>
#include <iostream>
#include <sstream>
#include <system_error>

#include "common/escape.hpp"
#include "common/manual_page.hpp"
#include "common/numbers.hpp"

namespace programs {
namespace {

namespace options = boost::program_options;

constexpr unsigned help_width = 100;
constexpr std::string_view exit_status =
    "The exit status is 0 on success, 1 on a failure and 2 on a wrong call.";

/// Standard error holds a Mermaid diagram, so whatever else goes there must be a comment.
bool within_diagram = false;

std::string spell(const std::string& name, char letter) {
  return letter == 0 ? name : name + ',' + letter;
}

/// The program's flags with their defaults spelled out, and then those that every program has.
std::vector<Flag> listed_flags(const Program& program) {
  std::vector<Flag> flags = program.flags;
  for (Flag& flag : flags) {
    if (!flag.fallback.empty()) flag.help += " (default " + flag.fallback + ")";
  }
  flags.push_back({"help", 'h', "", "", "show this text"});
  flags.push_back({"manual", 0, "", "", "print it as the source of a manual page"});
  flags.push_back({"version", 0, "", "", "show the version"});
  return flags;
}

options::options_description describe_flags(const Program& program) {
  options::options_description description("Options", help_width);
  auto add = description.add_options();
  for (const Flag& flag : listed_flags(program)) {
    const std::string names = spell(flag.name, flag.letter);
    if (flag.value_name.empty()) {
      add(names.c_str(), flag.help.c_str());
    } else {
      add(names.c_str(), options::value<std::string>()->value_name(flag.value_name),
          flag.help.c_str());
    }
  }
  return description;
}

std::vector<options::option> split(const Program& program, int argc, const char* const* argv) {
  options::options_description known = describe_flags(program);
  for (const Alias& alias : program.aliases) {
    known.add_options()(spell(alias.name, alias.letter).c_str(), options::value<std::string>());
  }
  // A style becomes the value of a hidden flag, whose name is the switch's and a colon.
  for (const Flag& flag : program.flags) {
    if (flag.has_styles)
      known.add_options()((flag.name + ':').c_str(), options::value<std::string>());
  }
  const auto split_style = [&](const std::string& word) -> std::pair<std::string, std::string> {
    for (const Flag& flag : program.flags) {
      const std::string start = "--" + flag.name + '=';
      if (flag.has_styles && word.starts_with(start) && word != start) {
        return {flag.name + ':', word.substr(start.size())};
      }
    }
    return {};
  };
  // No abbreviations: a flag added later would change their meaning.
  constexpr int style =
      options::command_line_style::unix_style & ~options::command_line_style::allow_guessing;
  try {
    return options::command_line_parser(argc, argv)
        .options(known)
        .extra_parser(split_style)
        .style(style)
        .run()
        .options;
  } catch (const options::unknown_option& error) {
    const std::string word = error.get_option_name();
    const auto hint = program.hints.find(word.substr(0, word.find('=')));
    throw WrongCall(escape(error.what()) +
                    (hint == program.hints.end() ? "" : ": " + hint->second));
  } catch (const options::error& error) {
    throw WrongCall(escape(error.what()));
  }
}

std::string flag_name(const Program& program, const options::option& option) {
  if (option.position_key >= 0) {
    if (option.position_key == 0 && !program.positional.empty()) return program.positional;
    throw WrongCall("unexpected argument '" + escape(option.value.at(0)) + "'");
  }
  for (const Alias& alias : program.aliases) {
    if (alias.name == option.string_key) return alias.meaning;
  }
  return option.string_key.substr(0, option.string_key.find(':'));
}

/// rdma-core has programs of the same names, so ours say whose they are.
std::string identity(const Program& program) {
  return program.name + " (asio_rdma) " + std::string(asio_rdma::version());
}

std::string help_text(const Program& program) {
  std::ostringstream text;
  text << identity(program) << "\n\nUsage: " << program.name << ' ' << program.synopsis << "\n\n"
       << program.summary << "\n\n"
       << describe_flags(program) << "\nExamples:\n"
       << program.examples << "\n\n"
       << exit_status;
  return text.str();
}

}  // namespace

Arguments::Arguments(const Program& program, int argc, const char* const* argv) {
  for (const Flag& flag : program.flags) fallbacks_[flag.name] = flag.fallback;
  for (const options::option& option : split(program, argc, argv)) {
    const std::string name = flag_name(program, option);
    if (!given_.emplace(name, option.value.empty() ? "" : option.value.front()).second) {
      throw WrongCall("--" + name + " is given twice");
    }
  }
}

void Arguments::forbid_together(const std::string& first, const std::string& second) const {
  if (has(first) && has(second))
    throw WrongCall("give --" + first + " or --" + second + ", not both");
}

int run_program(const Program& program, int argc, const char* const* argv,
                const std::function<void(const Arguments&)>& body) {
  // A reader that has left is an error to report, not a reason to vanish in mid-connection.
  std::signal(SIGPIPE, SIG_IGN);
  try {
    const Arguments arguments(program, argc, argv);
    if (arguments.has("help")) {
      print_result(help_text(program));
    } else if (arguments.has("manual")) {
      print_result(manual_page(program, listed_flags(program), exit_status));
    } else if (arguments.has("version")) {
      print_result(identity(program));
    } else {
      within_diagram =
          arguments.has("trace") && to_lower_case(arguments.text("trace")) == "mermaid";
      if (within_diagram)
        std::cerr << "sequenceDiagram\n  participant program\n  participant kernel\n";
      print_note(identity(program));
      body(arguments);
    }
    return 0;
  } catch (const WrongCall& error) {
    say(std::string(error.what()) + "\nSee --help. This is " + identity(program) + ".");
    return 2;
  } catch (const std::exception& error) {
    say(error.what());
    return 1;
  }
}

void print_note(const std::string& text) {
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

void print_result(std::string_view line) {
  if (!(std::cout << line << '\n' << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

}  // namespace programs
