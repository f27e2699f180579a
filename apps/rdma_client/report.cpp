#include "rdma_client/report.hpp"

#include <algorithm>
#include <array>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cmath>
#include <iomanip>
#include <sstream>

#include "common/escape.hpp"
#include "common/numbers.hpp"

namespace programs {
namespace {

using Cells = std::array<std::string, 15>;

/// Only datagrams have the last column.
std::string align(const Result& result, const Cells& cells) {
  constexpr std::array<int, std::tuple_size_v<Cells>> widths{12, 7, 7, 5, 5, 8, 7, 8,
                                                             8,  8, 8, 8, 5, 8, 7};
  std::ostringstream line;
  line << std::left << std::setw(widths[0]) << cells[0] << std::right;
  for (std::size_t column = 1; column < cells.size() - (result.request.datagrams ? 0 : 1);
       ++column) {
    line << ' ' << std::setw(widths[column]) << cells[column];
  }
  return line.str();
}

std::string fixed(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

std::string brief(double value) { return fixed(value, value < 100 ? 2 : 0); }
std::string gigabits(double bytes) { return fixed(bytes * 8 / 1e9, 3); }
double rounded(double value) { return std::round(value * 1000) / 1000; }
double in_seconds(std::chrono::duration<double> time) { return time.count(); }
double in_microseconds(std::chrono::duration<double, std::micro> time) { return time.count(); }

bool counts_echoes(const Result& result) {
  return result.bidirectional && result.request.operation == Operation::send;
}

/// Each is for one second.
struct Rates {
  Rates(const Result& result, std::uint64_t count, Clock::duration time)
      : operations(static_cast<double>(count) / in_seconds(time)),
        bytes(operations * static_cast<double>(result.request.size) *
              (counts_echoes(result) ? 2 : 1)) {}
  Rates(const Result& result, const Interval& interval)
      : Rates(result, interval.operations, interval.end - interval.start) {}

  double operations, bytes;
};

/// The figures that both forms of output show.
struct Figures {
  explicit Figures(const Result& result)
      : count((result.meter.operations() + result.meter.lost()) / result.connections),
        rates(result, result.meter.operations(), result.meter.elapsed()),
        received(counts_echoes(result)
                     ? rates.bytes / 2
                     : Rates(result, result.meter.reads(), result.meter.elapsed()).bytes),
        min(in_microseconds(result.meter.round_trips().min())),
        p50(in_microseconds(result.meter.round_trips().percentile(50))),
        p99(in_microseconds(result.meter.round_trips().percentile(99))),
        p999(in_microseconds(result.meter.round_trips().percentile(99.9))),
        max(in_microseconds(result.meter.round_trips().max())) {}

  std::uint64_t count;
  Rates rates;
  double received;  ///< The part of a bidirectional test's `rates.bytes` that comes in.
  double min, p50, p99, p999, max;
};

/// Drivers name their counters as they like, so one that is not known here is shown.
bool counts_ordinary_traffic(std::string_view name) {
  constexpr std::array<std::string_view, 7> endings{"_pkts",  "_packets", "_data",    "_bytes",
                                                    "_sends", "_recvs",   "_requests"};
  return std::ranges::any_of(endings, [name](auto ending) { return name.ends_with(ending); });
}

}  // namespace

std::string interval_row(const Result& result, const Interval& interval) {
  const Rates rates(result, interval);
  std::ostringstream row;
  row << std::setw(13)
      << fixed(in_seconds(interval.start), 2) + '-' + fixed(in_seconds(interval.end), 2) << " s "
      << std::setw(7) << format_size(result.request.size) << ' ' << std::setw(8)
      << brief(rates.operations) << " ops/s " << std::setw(7) << gigabits(rates.bytes) << " Gb/s";
  return row.str();
}

std::string table_heading(const Result& result) {
  return align(result, {"operation", "size", "count", "depth", "conns", "ops/s", "Gb/s", "min us",
                        "p50 us", "p99 us", "p99.9 us", "max us", "cpu %", "verified", "lost"});
}

std::string table_row(const Result& result) {
  const Request& request = result.request;
  const Figures figures(result);
  return align(result, {to_string(request.operation), format_size(request.size),
                        std::to_string(figures.count), std::to_string(request.depth),
                        std::to_string(result.connections), brief(figures.rates.operations),
                        gigabits(figures.rates.bytes), brief(figures.min), brief(figures.p50),
                        brief(figures.p99), brief(figures.p999), brief(figures.max),
                        fixed(result.meter.cpu_percent(), 0), request.verify ? "yes" : "no",
                        std::to_string(result.meter.lost())});
}

std::vector<std::string> table_notes(const Result& result, bool verbose) {
  std::vector<std::string> notes;
  if (result.bidirectional) {
    const Figures figures(result);
    notes.push_back("sent " + gigabits(figures.rates.bytes - figures.received) +
                    " Gb/s, received " + gigabits(figures.received) + " Gb/s");
  }
  std::string gains;
  for (const auto& [name, gain] : result.counters) {
    if (!verbose && counts_ordinary_traffic(name)) continue;
    gains.append(gains.empty() ? "" : ", ").append(escape(name) + " +" + std::to_string(gain));
  }
  if (!gains.empty()) notes.push_back("counters of " + result.device + ": " + gains);
  return notes;
}

std::string to_json(const Result& result) {
  namespace json = boost::json;
  const Request& request = result.request;
  const Figures figures(result);
  json::array intervals;
  for (const Interval& interval : result.intervals) {
    const Rates rates(result, interval);
    intervals.push_back(json::object{{"start", in_seconds(interval.start)},
                                     {"end", in_seconds(interval.end)},
                                     {"operations", interval.operations},
                                     {"operations_per_second", rounded(rates.operations)},
                                     {"bytes_per_second", rounded(rates.bytes)}});
  }
  json::object object{
      {"operation", to_string(request.operation)},
      {"transport", request.datagrams ? "ud" : "rc"},
      {"size", request.size},
      {"count", figures.count},
      {"lost", result.meter.lost()},
      {"depth", request.depth},
      {"connections", result.connections},
      {"device", escape(result.device)},
      {"seconds", in_seconds(result.meter.elapsed())},
      {"operations_per_second", rounded(figures.rates.operations)},
      {"bytes_per_second", rounded(figures.rates.bytes)},
      {"verified", request.verify},
      {"round_trip_us", json::object{{"min", figures.min},
                                     {"p50", figures.p50},
                                     {"p99", figures.p99},
                                     {"p999", figures.p999},
                                     {"max", figures.max}}},
      {"cpu_percent", rounded(result.meter.cpu_percent())},
      {"counters", json::object(result.counters.begin(), result.counters.end())},
      {"bidirectional", result.bidirectional},
  };
  if (result.bidirectional) {
    object["sent_bytes_per_second"] = rounded(figures.rates.bytes - figures.received);
    object["received_bytes_per_second"] = rounded(figures.received);
  }
  if (!intervals.empty()) object["intervals"] = std::move(intervals);
  return json::serialize(object);
}

}  // namespace programs
