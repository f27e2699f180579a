#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <memory>

namespace programs {

/// Calls a function once a period, for as long as the ticker lives.
class Ticker {
 public:
  using Clock = std::chrono::steady_clock;

  Ticker(boost::asio::io_context& context, Clock::duration period, std::function<void()> on_tick)
      : timer_(context, Clock::now()), period_(period), on_tick_(std::move(on_tick)) {
    await_tick();
  }
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;

 private:
  void await_tick() {
    // Ticks keep their phase. Those that a stopped process has missed are not made up for.
    const auto missed = (Clock::now() - timer_.expiry()) / period_;
    timer_.expires_at(timer_.expiry() + (missed + 1) * period_);
    timer_.async_wait([this, alive = std::weak_ptr(alive_)](boost::system::error_code) {
      if (alive.expired()) return;
      await_tick();
      on_tick_();
    });
  }

  boost::asio::steady_timer timer_;
  Clock::duration period_;
  std::function<void()> on_tick_;
  /// A wait that is already complete cannot be cancelled, so its handler must ask.
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace programs
