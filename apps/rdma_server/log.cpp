#include "rdma_server/log.hpp"

#include "common/command_line.hpp"

namespace programs {

void Log::write(std::string_view line) {
  constexpr std::uint64_t lines_a_second = 20;
  if (const auto now = std::chrono::steady_clock::now(); now >= second_ends_) {
    report_omissions();
    second_ends_ = now + std::chrono::seconds(1);
    written_ = 0;
  }
  if (written_ == lines_a_second) {
    ++omitted_;
  } else {
    ++written_;
    say(line);
  }
}

void Log::report_omissions() {
  if (omitted_ != 0) say(std::to_string(omitted_) + " more lines were left out");
  omitted_ = 0;
}

}  // namespace programs
