#include "process_usage.hpp"

#include <malloc.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "measurement.hpp"

namespace bench {

double resident_bytes() {
  // This walks the page tables; the counters in /proc/self/status lag.
  std::ifstream file("/proc/self/smaps_rollup");
  std::string word;
  while (file >> word && word != "Rss:") {
  }
  double kibibytes = 0;
  check(static_cast<bool>(file >> kibibytes), "cannot read /proc/self/smaps_rollup");
  return kibibytes * 1024;
}

double heap_bytes() {
  const auto heap = ::mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

double open_descriptors() {
  using Entries = std::filesystem::directory_iterator;
  return static_cast<double>(std::distance(Entries("/proc/self/fd"), Entries()));
}

}  // namespace bench
