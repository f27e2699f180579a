#pragma once

#include "socket/stall_detector.hpp"

namespace asio_rdma::detail::calls {

/// What calls that are over have left to send or to skip must not keep `run()` waiting for a peer
/// that has stopped. After a second without progress it is parked, until the next operation.
class LeftoverWatch {
 public:
  /// The second is counted in looks, so that this end's own pause is not blamed on the peer.
  void look(Clock::time_point now, std::uint64_t progress) noexcept {
    if (now < next_look_) return;
    next_look_ = now + patience / StallDetector::intervals;
    is_parked_ = stall_.look(progress);
  }

  [[nodiscard]] bool is_parked() const noexcept { return is_parked_; }
  [[nodiscard]] Clock::time_point next_look() const noexcept { return next_look_; }

 private:
  static constexpr Clock::duration patience = std::chrono::seconds(1);

  StallDetector stall_;
  Clock::time_point next_look_;
  bool is_parked_ = false;
};

}  // namespace asio_rdma::detail::calls
