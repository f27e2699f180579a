#include "rdma_cat/traffic_display.hpp"

#include <unistd.h>

#include <array>
#include <iomanip>
#include <sstream>

#include "common/output.hpp"

namespace programs {
namespace {

/// "100 B", "1.5 MiB".
std::string rounded_size(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  std::ostringstream text;
  text << std::fixed << std::setprecision(unit == 0 ? 0 : 1) << bytes << ' ' << units[unit];
  return text.str();
}

}  // namespace

TrafficDisplay::TrafficDisplay(bool live)
    : on_terminal_(isatty(STDERR_FILENO) == 1),
      input_is_terminal_(isatty(STDIN_FILENO) == 1),
      output_is_terminal_(isatty(STDOUT_FILENO) == 1),
      live_(live && on_terminal_) {}

TrafficDisplay::~TrafficDisplay() {
  if (on_terminal_) print_note(describe_since(at_start_));
}

void TrafficDisplay::count_sent(std::size_t bytes) {
  now_.sent += bytes;
  if (input_is_terminal_) yield_terminal();
}

void TrafficDisplay::count_received(std::size_t bytes) {
  now_.received += bytes;
  if (output_is_terminal_) yield_terminal();
}

void TrafficDisplay::tick() {
  // Until a byte has moved, someone may be typing the first line.
  if (!live_ || now_.sent + now_.received == 0) return;
  show_status(describe_since(at_tick_));
  at_tick_ = now_;
}

// Redrawing would erase data that is typed or shown there.
void TrafficDisplay::yield_terminal() {
  erase_status();
  live_ = false;
}

std::string TrafficDisplay::describe_since(const Counts& earlier) {
  now_.time = std::chrono::steady_clock::now();
  const double seconds = std::chrono::duration<double>(now_.time - earlier.time).count();
  const auto describe = [seconds](std::uint64_t bytes, std::uint64_t before) {
    const double rate = seconds > 0 ? static_cast<double>(bytes - before) / seconds : 0;
    return rounded_size(static_cast<double>(bytes)) + " (" + rounded_size(rate) + "/s)";
  };
  return "sent " + describe(now_.sent, earlier.sent) + ", received " +
         describe(now_.received, earlier.received);
}

}  // namespace programs
