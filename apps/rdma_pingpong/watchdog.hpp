#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <sstream>
#include <stdexcept>
#include <string>

#include "common/diagnostics.hpp"

namespace programs {

/// Ends the program, by throwing out of `io_context::run`, when the peer has been silent too long.
///
/// Nothing else would notice: without rdma_cm there is no disconnect event, and ibv_rc_pingpong's
/// queue pair refuses keepalive probes.
class Watchdog {
 public:
  using Clock = std::chrono::steady_clock;

  Watchdog(asio::io_context& context, Clock::duration limit) : timer_(context), limit_(limit) {}

  /// Starts the deadline anew. `complaint` says what has not happened if it passes.
  void watch(std::string complaint) {
    complaint_ = std::move(complaint);
    note_progress();
    await_deadline();
  }

  /// Leaves the timer alone, since moving it could cost a system call a message.
  void note_progress() { deadline_ = Clock::now() + limit_; }

 private:
  void await_deadline() {
    timer_.expires_at(deadline_);
    timer_.async_wait([this](error_code error) {
      if (error) return;
      if (Clock::now() < deadline_) return await_deadline();
      std::ostringstream text;
      text << "gave up after " << std::chrono::duration<double>(limit_).count()
           << " s (--timeout): " << complaint_;
      throw std::runtime_error(text.str());
    });
  }

  asio::steady_timer timer_;
  Clock::duration limit_;
  Clock::time_point deadline_;
  std::string complaint_;
};

}  // namespace programs
