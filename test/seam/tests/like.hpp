#pragma once

#include "seam/tests/seam.hpp"

namespace asio_rdma::test {

/// Has the device imitate an adapter for as long as this lives. It comes before all that uses the
/// device, since the library remembers what a device in use has said of itself.
class Like : public Seam {
 public:
  explicit Like(std::string_view name, seam::Plan plan = {}) : Seam(std::move(plan)) {
    impersonate(name);
    wait_for([] { return !rdma_device().is_emulated(); });
  }
  Like(const Like&) = delete;
  Like& operator=(const Like&) = delete;
  ~Like() {
    impersonate("");
    wait_for([] { return rdma_device().is_emulated(); });
  }
};

/// A personality needs the software device of its own transport. Both say aloud that they skip.
inline bool lacks_roce_adapters() { return transport_lacks("RoCE's personalities"); }
inline bool lacks_iwarp_adapters() {
  if (!on_iwarp()) note_skip("RoCE lacks iWARP's personalities");
  return !on_iwarp();
}

/// A timer that fires every 10 ms, and notes the longest time between two turns.
class Metronome {
 public:
  using Clock = std::chrono::steady_clock;

  /// Far more than a busy machine delays a timer by.
  static constexpr std::chrono::milliseconds stall = 4s;

  explicit Metronome(asio::io_context& io) : timer_(io) { wait(); }

  /// Fails the test if the context has stood still for nearly a `stall`.
  void check_on_time() const {
    const auto longest = std::max(longest_, Clock::now() - last_);
    MESSAGE("the longest turn of a 10 ms timer took ", longest / 1ms, " ms");
    CHECK(longest / 1ms < (stall - 500ms) / 1ms);
  }

 private:
  void wait() {
    timer_.expires_after(10ms);
    timer_.async_wait([this, alive = std::weak_ptr(alive_)](error_code) {
      if (alive.expired()) return;
      const Clock::time_point now = Clock::now();
      longest_ = std::max(longest_, now - std::exchange(last_, now));
      wait();
    });
  }

  asio::steady_timer timer_;
  Clock::time_point last_ = Clock::now();
  Clock::duration longest_{};
  std::shared_ptr<int> alive_ = std::make_shared<int>();
};

}  // namespace asio_rdma::test
