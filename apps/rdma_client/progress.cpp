#include "rdma_client/progress.hpp"

#include <unistd.h>

#include <iostream>
#include <sstream>

#include "common/numbers.hpp"

namespace programs {
namespace {

constexpr std::string_view wipe_line = "\r\033[K";
constexpr unsigned max_silent_seconds = 30;
constexpr unsigned max_seconds_to_first_datagram = 5;

}  // namespace

void require_an_echo(const Meter& meter) {
  if (meter.operations() != 0) return;
  throw std::runtime_error("no datagram came back, of " + std::to_string(meter.lost()) +
                           "; if a smaller -S works, the path's MTU is below the ports'");
}

Progress::Progress(const ClientOptions& options, const Result& result)
    : options_(options), result_(result) {}

Progress::~Progress() {
  if (shown_) std::cerr << wipe_line;
}

void Progress::tick() {
  const std::uint64_t operations = result_.meter.operations();
  silent_seconds_ = operations == operations_before_ ? silent_seconds_ + 1 : 0;
  operations_before_ = operations;
  if (result_.request.datagrams && silent_seconds_ >= max_seconds_to_first_datagram) {
    require_an_echo(result_.meter);
  }
  // The library's deadlines cover the server's adapter, but an echo depends on its program.
  if (result_.request.operation == Operation::send && silent_seconds_ >= max_silent_seconds) {
    throw std::runtime_error("the server has answered nothing for " +
                             std::to_string(max_silent_seconds) + " s");
  }
  if (options_.trace == TraceStyle::off && isatty(STDERR_FILENO) == 1) show();
}

void Progress::show() {
  using std::chrono::seconds;
  std::ostringstream line;
  line << wipe_line << to_string(result_.request.operation) << ' '
       << format_size(result_.request.size) << ": " << result_.meter.operations();
  if (options_.count) line << " of " << *options_.count * result_.connections;
  line << " operations in " << std::chrono::round<seconds>(result_.meter.age()).count();
  if (options_.duration) line << " of " << std::chrono::ceil<seconds>(*options_.duration).count();
  line << " s";
  if (result_.request.datagrams) line << ", " << result_.meter.lost() << " lost";
  std::cerr << line.str();
  shown_ = true;
}

}  // namespace programs
