#include "rdma_client/report.hpp"

#include <array>
#include <iomanip>
#include <sstream>

#include "common/escape.hpp"
#include "common/numbers.hpp"

namespace programs {
namespace {

using Cells = std::array<std::string, 13>;

std::string align(const Cells& cells) {
  constexpr std::array<int, std::tuple_size_v<Cells>> widths{12, 7, 7, 5, 5, 8, 7,
                                                             8,  8, 8, 8, 8, 8};
  std::ostringstream line;
  line << std::left << std::setw(widths[0]) << cells[0] << std::right;
  for (std::size_t column = 1; column < cells.size(); ++column) {
    line << ' ' << std::setw(widths[column]) << cells[column];
  }
  return line.str();
}

/// Only datagrams have this last column.
std::string loss_column(const Result& result, const std::string& cell) {
  std::ostringstream column;
  if (result.request.datagrams) column << ' ' << std::setw(7) << cell;
  return column.str();
}

std::string fixed(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

/// The figures that both forms of output show.
struct Figures {
  explicit Figures(const Result& result)
      : count((result.meter.operations() + result.meter.lost()) / result.connections),
        seconds(std::chrono::duration<double>(result.meter.elapsed()).count()),
        operations_per_second(static_cast<double>(result.meter.operations()) / seconds),
        bytes_per_second(operations_per_second * static_cast<double>(result.request.size)),
        min(microseconds(result.meter.round_trips().min())),
        p50(microseconds(result.meter.round_trips().percentile(50))),
        p99(microseconds(result.meter.round_trips().percentile(99))),
        p999(microseconds(result.meter.round_trips().percentile(99.9))),
        max(microseconds(result.meter.round_trips().max())) {}

  static double microseconds(std::chrono::duration<double, std::micro> time) {
    return time.count();
  }

  std::uint64_t count;
  double seconds, operations_per_second, bytes_per_second;
  double min, p50, p99, p999, max;
};

}  // namespace

std::string table_heading(const Result& result) {
  return align({"operation", "size", "count", "depth", "conns", "ops/s", "Gb/s", "min us", "p50 us",
                "p99 us", "p99.9 us", "max us", "verified"}) +
         loss_column(result, "lost");
}

std::string table_row(const Result& result) {
  const Request& request = result.request;
  const Figures figures(result);
  const auto brief = [](double value) { return fixed(value, value < 100 ? 2 : 0); };
  return align({to_string(request.operation), format_size(request.size),
                std::to_string(figures.count), std::to_string(request.depth),
                std::to_string(result.connections), brief(figures.operations_per_second),
                fixed(figures.bytes_per_second * 8 / 1e9, 3), brief(figures.min),
                brief(figures.p50), brief(figures.p99), brief(figures.p999), brief(figures.max),
                request.verify ? "yes" : "no"}) +
         loss_column(result, std::to_string(result.meter.lost()));
}

std::string to_json(const Result& result) {
  const Request& request = result.request;
  const Figures figures(result);
  std::ostringstream json;
  json << std::fixed << std::setprecision(3) << std::boolalpha                //
       << R"({"operation":)" << json_string(to_string(request.operation))     //
       << R"(,"transport":)" << json_string(request.datagrams ? "ud" : "rc")  //
       << R"(,"size":)" << request.size                                       //
       << R"(,"count":)" << figures.count                                     //
       << R"(,"lost":)" << result.meter.lost()                                //
       << R"(,"depth":)" << request.depth                                     //
       << R"(,"connections":)" << result.connections                          //
       << R"(,"device":)" << json_string(result.device)                       //
       << R"(,"seconds":)" << fixed(figures.seconds, 9)                       //
       << R"(,"operations_per_second":)" << figures.operations_per_second     //
       << R"(,"bytes_per_second":)" << figures.bytes_per_second               //
       << R"(,"verified":)" << request.verify                                 //
       << R"(,"round_trip_us":{"min":)" << figures.min                        //
       << R"(,"p50":)" << figures.p50 << R"(,"p99":)" << figures.p99          //
       << R"(,"p999":)" << figures.p999 << R"(,"max":)" << figures.max << "}}";
  return json.str();
}

}  // namespace programs
