#pragma once

#include <rdma/rdma_cma.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <new>
#include <string>
#include <string_view>

/// How the trace learns of the calls that make and destroy resources. They lie deep below a
/// handshake, and in destructors, so each reports itself to its thread's observer.
namespace asio_rdma::verbs {

class CallObserver {
 public:
  using Clock = std::chrono::steady_clock;

  /// `took` is zero for a call that was not timed. `error` is an `errno` value, or 0.
  virtual void on_call(std::string_view name, Clock::duration took, int error,
                       std::string detail) = 0;

 protected:
  ~CallObserver() = default;
};

/// Makes `observer`, which may be null, this thread's for as long as this lives.
class [[nodiscard]] Observing {
 public:
  explicit Observing(CallObserver* observer) noexcept;
  Observing(const Observing&) = delete;
  Observing& operator=(const Observing&) = delete;
  ~Observing();

  static CallObserver* observer() noexcept;

 private:
  CallObserver* outer_;
};

/// Made just before a call, and ended just after. It leaves `errno` alone.
class ObservedCall {
 public:
  explicit ObservedCall(std::string_view name) noexcept
      : name_(name), observer_(Observing::observer()) {
    if (observer_ != nullptr) start_ = CallObserver::Clock::now();
  }

  /// `describe` gives the arguments, and runs only if somebody observes.
  template <class Describe>
  void end(int error, Describe describe) const noexcept {
    if (observer_ == nullptr) return;
    const int saved = errno;
    const auto took = CallObserver::Clock::now() - start_;
    try {
      observer_->on_call(name_, took, error, describe());
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): only the step is lost.
    }
    errno = saved;
  }

  void end(int error) const noexcept {
    end(error, [] { return std::string(); });
  }

 private:
  std::string_view name_;
  CallObserver* observer_;
  CallObserver::Clock::time_point start_{};
};

/// The call that made an object which connections share. If nobody observed that call, the first
/// observed use of the object reports it.
class SharedOrigin {
 public:
  explicit SharedOrigin(std::string_view call) noexcept
      : call_(call), reported_(Observing::observer() != nullptr) {}

  void note_use() const {
    CallObserver* const observer = Observing::observer();
    if (observer == nullptr || reported_.exchange(true)) return;
    observer->on_call(call_, {}, 0, "called earlier");
  }

 private:
  std::string_view call_;
  mutable std::atomic<bool> reported_;
};

/// The call that destroys an `Object`. Empty if the trace leaves it out.
template <class Object>
inline constexpr std::string_view destroying_call{};
template <>
inline constexpr std::string_view destroying_call<rdma_cm_id> = "rdma_destroy_id";
template <>
inline constexpr std::string_view destroying_call<ibv_qp> = "ibv_destroy_qp";
template <>
inline constexpr std::string_view destroying_call<ibv_srq> = "ibv_destroy_srq";
template <>
inline constexpr std::string_view destroying_call<ibv_cq> = "ibv_destroy_cq";
template <>
inline constexpr std::string_view destroying_call<ibv_comp_channel> = "ibv_destroy_comp_channel";
template <>
inline constexpr std::string_view destroying_call<ibv_mr> = "ibv_dereg_mr";
template <>
inline constexpr std::string_view destroying_call<ibv_pd> = "ibv_dealloc_pd";

}  // namespace asio_rdma::verbs
