#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <string_view>
#include <vector>

#include "measurement.hpp"
#include "works.hpp"

namespace {

struct Work {
  const char* name;
  void (*run)(const bench::Settings&);
  const char* summary;
};

constexpr std::array works{
    Work{"bare-round-trip", bench::bare_round_trip, "A ping-pong on verbs and async_wait."},
    Work{"bare-signalled", bench::bare_signalled_round_trip,
         "The same, with every send signalled."},
    Work{"bare-write", bench::bare_write, "Writes on verbs, DEPTH at once."},
    Work{"round-trip", bench::round_trip, "A ping-pong on a Connection."},
    Work{"write", bench::write_with_callbacks, "Writes with callbacks, DEPTH at once."},
    Work{"await-write", bench::write_with_coroutines, "Writes from DEPTH coroutines."},
    Work{"read", bench::read_with_callbacks, "Reads with callbacks, DEPTH at once."},
    Work{"await-read", bench::read_with_coroutines, "Reads from DEPTH coroutines."},
    Work{"queue", bench::queue_writes, "COUNT writes, all begun before any completes."},
    Work{"stream", bench::stream_bursts, "DEPTH writes on a Stream, and as many back."},
    Work{"set-up", bench::set_up_connections, "Makes CONNECTIONS, and then ends them."},
    Work{"idle", bench::idle_connections, "A ping-pong alone, and beside idle CONNECTIONS."},
};

void print_usage() {
  std::fputs(
      "Usage: rdma_bench WORK --listen|--connect ADDRESS [--port N] [--poll events|adaptive|busy]\n"
      "         [--size N] [--count N] [--depth N] [--connections N]\n"
      "         [--send-depth N] [--receive-depth N]\n"
      "Give both ends the same work and numbers. It prints nanoseconds and bytes.\n\n",
      stderr);
  for (const Work& work : works) std::fprintf(stderr, "  %-17s%s\n", work.name, work.summary);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv, argv + argc);
  const std::string_view name = argc > 1 ? arguments[1] : "";
  const auto* work = std::ranges::find(works, name, &Work::name);
  if (work == works.end()) {
    print_usage();
    return 2;
  }
  try {
    work->run(bench::parse_settings(std::span(arguments).subspan(2)));
  } catch (const std::exception& exception) {
    bench::fail(exception.what());
  }
}
