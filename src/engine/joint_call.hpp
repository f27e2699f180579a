#pragma once

#include <functional>
#include <memory>

#include "engine/engine.hpp"

namespace asio_rdma::detail {

/// One `Engine::with_engine` step of a part, which its `IoObject` may destroy at any time. As with
/// a `BlockingCall`, destroying this abandons the step.
class JointCall {
 public:
  JointCall() noexcept = default;
  JointCall(const JointCall&) = delete;
  JointCall& operator=(const JointCall&) = delete;
  ~JointCall() { abandon(); }

  void start(Engine& engine, std::shared_ptr<Engine> other, std::function<void()> step) {
    abandon();
    step_ = std::make_shared<std::function<void()>>(std::move(step));
    engine.with_engine(std::move(other), [pending = step_] {
      if (*pending) std::exchange(*pending, nullptr)();
    });
  }

  void abandon() noexcept {
    if (step_) *step_ = nullptr;
  }

 private:
  std::shared_ptr<std::function<void()>> step_;
};

}  // namespace asio_rdma::detail
