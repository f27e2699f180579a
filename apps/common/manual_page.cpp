#include "common/manual_page.hpp"

#include <asio_rdma/version.hpp>
#include <cctype>
#include <sstream>

namespace programs {
namespace {

/// Keeps roff from taking text for a request, and from prettifying what a reader will type.
std::string roff_text(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '\\') {
      result += "\\e";
    } else if (letter == '-') {
      result += "\\-";
    } else if (letter == '\'') {
      result += "\\(aq";
    } else if (letter == '.' && (result.empty() || result.back() == '\n')) {
      result += "\\&.";
    } else {
      result += letter;
    }
  }
  return result;
}

std::string in_capitals(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::toupper(letter));
  return text;
}

/// The summary's first clause, which is what whatis(1) shows.
std::string purpose_of(const Program& program) {
  std::string clause = program.summary.substr(0, program.summary.find_first_of(".,\n"));
  clause.at(0) = static_cast<char>(std::tolower(clause.at(0)));
  return clause;
}

std::string heading_of(const Flag& flag) {
  std::string heading;
  if (flag.letter != 0) heading.append("\\fB\\-").append(1, flag.letter).append("\\fR, ");
  heading.append("\\fB\\-\\-").append(roff_text(flag.name)).append("\\fR");
  if (!flag.value_name.empty()) {
    heading.append(" \\fI").append(roff_text(flag.value_name)).append("\\fR");
  }
  return heading;
}

}  // namespace

std::string manual_page(const Program& program, const std::vector<Flag>& flags,
                        std::string_view exit_status) {
  std::ostringstream page;
  page << ".TH " << in_capitals(program.name) << R"( 1 "" "asio_rdma )" << asio_rdma::version()
       << "\"\n.nh\n.ad l\n";
  page << ".SH NAME\n" << program.name << " \\- " << roff_text(purpose_of(program)) << '\n';
  page << ".SH SYNOPSIS\n.B " << program.name << '\n' << roff_text(program.synopsis) << '\n';
  page << ".SH DESCRIPTION\n" << roff_text(program.summary) << '\n';
  page << ".SH OPTIONS\n";
  for (const Flag& flag : flags) {
    page << ".TP\n" << heading_of(flag) << '\n' << roff_text(flag.help) << '\n';
  }
  page << ".SH EXAMPLES\n.EX\n" << roff_text(program.examples) << "\n.EE\n";
  page << ".SH EXIT STATUS\n" << roff_text(exit_status);
  return page.str();
}

}  // namespace programs
