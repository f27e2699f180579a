#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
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
  void run(std::size_t tasks, std::function<void()> each_second = {}) {
    tasks_ = tasks;
    each_second_ = std::move(each_second);
    if (each_second_) await_second();
    context_.restart();
    context_.run();
    ticker_.cancel();
  }

  void end_task() {
    if (--tasks_ == 0) context_.stop();
  }

 private:
  void await_second() {
    ticker_.expires_after(std::chrono::seconds(1));
    ticker_.async_wait([this](error_code error) {
      if (error || !each_second_) return;
      each_second_();
      await_second();
    });
  }

  asio::io_context context_{1};
  asio::signal_set signals_{context_, SIGINT, SIGTERM};
  asio::steady_timer ticker_{context_};
  std::function<void()> each_second_;
  std::size_t tasks_ = 0;
};

}  // namespace programs
