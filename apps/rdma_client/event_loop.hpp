#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <stdexcept>

#include "common/diagnostics.hpp"

namespace programs {

/// SIGINT or SIGTERM came.
struct Interrupted : std::runtime_error {
  Interrupted() : std::runtime_error("interrupted") {}
};

/// Runs the client's work a phase at a time, so that the phases read as ordinary sequential code.
///
/// A handler reports a failure by throwing. After that the loop must not run again, since the
/// handlers that are left refer to objects that the exception has destroyed.
class EventLoop {
 public:
  EventLoop() {
    signals_.async_wait([](error_code, int) { throw Interrupted(); });
  }

  asio::io_context& context() { return context_; }

  /// Runs handlers until they have called `end_task` `tasks` times.
  void run(std::size_t tasks) {
    tasks_ = tasks;
    context_.restart();
    context_.run();
  }

  void end_task() {
    if (--tasks_ == 0) context_.stop();
  }

 private:
  asio::io_context context_{1};
  asio::signal_set signals_{context_, SIGINT, SIGTERM};
  std::size_t tasks_ = 0;
};

}  // namespace programs
