#include "message/pinner.hpp"

namespace asio_rdma::detail::messages {

Pin::State Pinner::prepare(asio::mutable_buffer bytes) noexcept {
  while (!attempt_ || attempt_->state == Pin::State::failed) {
    if (attempt_ && !may_retry_) {
      if (taken_ != 0) return Pin::State::pending;
      if (attempt_->size / 2 < smallest_pin) return Pin::State::failed;
      most_ = attempt_->size / 2;
    }
    may_retry_ = false;
    attempt_ = link_.pin(asio::buffer(bytes, most_), use_);
    if (!attempt_) return Pin::State::failed;
  }
  return attempt_->state;
}

std::shared_ptr<const Pin> Pinner::take() noexcept {
  ++taken_;
  return std::move(attempt_);
}

void Pinner::abandon() noexcept {
  attempt_.reset();
  most_ = max_grant_size;
}

void Pinner::release(std::shared_ptr<const Pin>& pin) noexcept {
  if (!pin) return;
  pin.reset();
  --taken_;
  may_retry_ = true;
}

}  // namespace asio_rdma::detail::messages
