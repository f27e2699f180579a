#pragma once

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <deque>
#include <exception>
#include <thread>
#include <vector>

namespace programs {

/// A context for each thread. The first belongs to the thread that calls `run`.
class Contexts {
 public:
  explicit Contexts(std::size_t count) {
    while (contexts_.size() < count) contexts_.emplace_back(1);
  }

  [[nodiscard]] std::deque<boost::asio::io_context>& all() noexcept { return contexts_; }
  [[nodiscard]] boost::asio::io_context& first() noexcept { return contexts_.front(); }
  /// Each in turn.
  [[nodiscard]] boost::asio::io_context& next() noexcept {
    return contexts_[turn_++ % contexts_.size()];
  }

  /// Runs them all until the first stops, and throws what any handler throws. Afterwards no
  /// handler runs.
  void run() {
    std::vector<std::jthread> threads;
    for (std::size_t index = 1; index < contexts_.size(); ++index) {
      threads.emplace_back([this, index](std::stop_token stop) { serve(contexts_[index], stop); });
    }
    first().run();
  }

 private:
  void serve(boost::asio::io_context& context, const std::stop_token& stop) {
    const auto work = boost::asio::make_work_guard(context);
    const std::stop_callback on_stop(stop, [&context] { context.stop(); });
    try {
      context.run();
    } catch (...) {
      boost::asio::post(first(),
                        [thrown = std::current_exception()] { rethrow_exception(thrown); });
    }
  }

  std::deque<boost::asio::io_context> contexts_;
  std::size_t turn_ = 0;
};

}  // namespace programs
