#include "program.hpp"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string_view>
#include <vector>

#include "measurement.hpp"

namespace bench {
namespace {

void print_usage(const char* program, std::span<const Work> works) {
  std::fprintf(stderr,
               "Usage: %s WORK --listen|--connect ADDRESS [--port N]\n"
               "         [--poll events|adaptive|busy] [--size N] [--count N] [--depth N]\n"
               "         [--connections N] [--send-depth N] [--receive-depth N]\n"
               "Give both ends the same work and numbers. It prints nanoseconds and bytes.\n\n",
               program);
  for (const Work& work : works) std::fprintf(stderr, "  %-25s%s\n", work.name, work.summary);
}

}  // namespace

int run_program(std::span<const Work> works, int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv, argv + argc);
  const std::string_view name = argc > 1 ? arguments[1] : "";
  const auto work = std::ranges::find(works, name, &Work::name);
  if (work == works.end()) {
    print_usage(argv[0], works);
    return 2;
  }
  try {
    work->run(parse_settings(std::span(arguments).subspan(2)));
  } catch (const std::exception& exception) {
    fail(exception.what());
  }
  return 0;
}

}  // namespace bench
