#pragma once

#include <boost/system/error_code.hpp>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "settings.hpp"

namespace bench {

using boost::system::error_code;

/// Ends the process there and then: after a failure no figure is worth printing.
[[noreturn]] inline void fail(const std::string& reason) {
  std::fprintf(stderr, "the benchmark failed: %s\n", reason.c_str());
  std::_Exit(1);
}

[[gnu::always_inline]] inline void check(bool holds, const char* otherwise) {
  if (!holds) [[unlikely]] {
    fail(otherwise);
  }
}

[[gnu::always_inline]] inline void check(const error_code& error) {
  if (error) [[unlikely]] {
    fail(error.message());
  }
}

inline void check_size(std::size_t size, std::size_t expected) {
  check(size == expected, "a transfer had the wrong size");
}

/// Prints a figure as the scripts read it: `total` shared among `count`.
inline void report(const char* name, double total, std::size_t count = 1) {
  std::printf("%s %.1f\n", name, total / static_cast<double>(count));
}

template <class Work>
double nanoseconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

/// Under `callgrind --instr-atstart=no`, only what runs between these two calls is counted.
void start_counting();
void stop_counting();

/// Warms up, and reports the mean time of one repetition. `repeat(n)` does n of them.
template <class Repeat>
void report_mean_time(const char* name, const Settings& settings, Repeat repeat) {
  if (settings.warm_up() != 0) repeat(settings.warm_up());
  start_counting();
  const double time = nanoseconds_of([&] { repeat(settings.count); });
  stop_counting();
  report(name, time, settings.count);
}

/// For two ends that take the same steps. The client reports the mean time.
template <class Repeat>
void take_part(const Settings& settings, Repeat repeat) {
  if (!settings.is_server) return report_mean_time("time", settings, repeat);
  if (settings.warm_up() != 0) repeat(settings.warm_up());
  repeat(settings.count);
}

}  // namespace bench
