#include "common/command_line.hpp"

#include <asio_rdma/version.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/positional_options.hpp>
#include <csignal>
#include <sstream>

#include "common/escape.hpp"
#include "common/manual_page.hpp"
#include "common/numbers.hpp"
#include "common/output.hpp"

namespace programs {
namespace {

namespace options = boost::program_options;

constexpr unsigned help_width = 100;
constexpr std::string_view exit_status =
    "The exit status is 0 on success, 1 on a failure and 2 on a wrong call.";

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
    const bool is_switch = known.find(alias.meaning, false).semantic()->max_tokens() == 0;
    known.add_options()(spell(alias.name, alias.letter).c_str(),
                        new options::untyped_value(is_switch));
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
  return options::command_line_parser(argc, argv)
      .options(known)
      .extra_parser(split_style)
      .style(style)
      .run()
      .options;
}

std::string flag_name(const Program& program, const options::option& option) {
  if (option.position_key >= 0) {
    const auto position = static_cast<std::size_t>(option.position_key);
    if (position < program.positionals.size()) return program.positionals[position];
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

Arguments::Arguments(const Program& program, int argc, const char* const* argv)
    : hints_(program.hints) {
  for (const Flag& flag : program.flags) fallbacks_[flag.name] = flag.fallback;
  try {
    for (const options::option& option : split(program, argc, argv)) {
      const std::string name = flag_name(program, option);
      const std::string value = option.value.empty() ? "" : option.value.front();
      if (given_.emplace(name, value).second) continue;
      const std::string values = ", as '" + escape(text(name)) + "' and '" + escape(value) + "'";
      throw WrongCall("--" + name + " is given twice" + (value.empty() ? "" : values) +
                      hint_on("--" + name));
    }
  } catch (const options::error_with_option_name& error) {
    const std::string word = error.get_option_name();
    throw WrongCall(escape(error.what()) + hint_on(word.substr(0, word.find('='))));
  } catch (const options::error& error) {
    throw WrongCall(escape(error.what()));
  }
}

std::string Arguments::hint_on(const std::string& flag) const {
  for (const auto& [flags, hint] : hints_) {
    if ((' ' + flags + ' ').find(' ' + flag + ' ') != std::string::npos) return ": " + hint;
  }
  return "";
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
      if (arguments.has("trace") && to_lower_case(arguments.text("trace")) == "mermaid") {
        begin_diagram();
      }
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

}  // namespace programs
