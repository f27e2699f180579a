#include "rdma_client/progress.hpp"

#include <unistd.h>

#include <sstream>

#include "common/numbers.hpp"
#include "common/output.hpp"

namespace programs {

using namespace std::chrono_literals;

void require_an_echo(const Meter& meter) {
  if (meter.operations() != 0) return;
  throw std::runtime_error("no datagram came back, of " + std::to_string(meter.lost()) +
                           "; if a smaller -S works, the path's MTU is below the ports'");
}

Progress::Progress(boost::asio::io_context& context, const ClientOptions& options, Result& result)
    : options_(options), result_(result), each_second_(context, 1s, [this] {
        check_for_silence();
        if (options_.trace == TraceStyle::off && isatty(STDERR_FILENO) == 1) show();
      }) {
  if (options.interval) {
    each_interval_.emplace(context, *options.interval,
                           [this] { end_interval(result_.meter.age()); });
  }
}

void Progress::finish() {
  if (!options_.interval || result_.meter.operations() == recorded_.operations) return;
  // A test of whole intervals runs over by the operations in flight, which are no fair sample.
  const bool is_sliver = result_.meter.elapsed() - recorded_.end < *options_.interval / 10;
  if (!is_sliver || result_.intervals.empty()) return end_interval(result_.meter.elapsed());
  result_.intervals.back().end = result_.meter.elapsed();
  result_.intervals.back().operations += result_.meter.operations() - recorded_.operations;
}

void Progress::check_for_silence() {
  const std::uint64_t operations = result_.meter.operations();
  silence_ = operations == operations_before_ ? silence_ + 1s : 0s;
  operations_before_ = operations;
  if (result_.request.datagrams && silence_ >= 5s) require_an_echo(result_.meter);
  // The library's deadlines cover the server's adapter, but an echo depends on its program.
  if (result_.request.operation == Operation::send && silence_ >= options_.timeout.value_or(30s)) {
    throw std::runtime_error("the server has answered nothing for " + format_seconds(silence_) +
                             " (--timeout)");
  }
}

void Progress::show() const {
  using std::chrono::seconds;
  std::ostringstream line;
  line << to_string(result_.request.operation) << ' ' << format_size(result_.request.size) << ": "
       << result_.meter.operations();
  if (options_.count) line << " of " << *options_.count * result_.connections;
  line << " operations in " << std::chrono::round<seconds>(result_.meter.age()).count();
  if (options_.duration) line << " of " << std::chrono::ceil<seconds>(*options_.duration).count();
  line << " s";
  if (result_.request.datagrams) line << ", " << result_.meter.lost() << " lost";
  show_status(line.str());
}

void Progress::end_interval(Clock::duration end) {
  const Interval interval{recorded_.end, end, result_.meter.operations() - recorded_.operations};
  recorded_ = {{}, end, result_.meter.operations()};
  result_.intervals.push_back(interval);
  const auto print = options_.json ? say : print_result;
  print(interval_row(result_, interval));
}

}  // namespace programs
