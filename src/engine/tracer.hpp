#pragma once

#include <asio_rdma/trace.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/clock.hpp"
#include "verbs/event_channel.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma::detail {

class Engine;

/// Prints to standard error if `ASIO_RDMA_TRACE` asks for it, and is empty otherwise.
TraceCallback trace_from_environment();

/// Reports the steps of one connection or listener. Details are given as functions, so that nothing
/// is formatted, and no clock is read, while the trace is off.
class Tracer {
 public:
  /// Begins a new `TraceEvent::id`.
  explicit Tracer(Engine& engine) noexcept;
  /// Reports nothing.
  Tracer() noexcept = default;
  /// Goes on with that of `earlier`.
  Tracer(Engine& engine, const Tracer& earlier) noexcept;

  /// A tracer for a blocking call, which has no lock. It collects the steps for `report_collected`.
  [[nodiscard]] Tracer for_pool() const noexcept;
  void report_collected(Tracer& collector);

  [[nodiscard]] bool is_on() const noexcept {
    return callback_ != nullptr ? static_cast<bool>(*callback_) : collects_;
  }

  template <class Call, class Detail>
  void call(std::string_view name, Call call, Detail detail) {
    if (!is_on()) return call();
    const Clock::time_point start = Clock::now();
    try {
      call();
    } catch (const verbs::Failure& failure) {
      report_call(name, start, failure.system_number(), failure.what());
      throw;
    }
    report_call(name, start, 0, detail());
  }

  template <class Call>
  void call(std::string_view name, Call call) {
    this->call(name, call, [] { return std::string(); });
  }

  /// For a call that is made elsewhere, or by a destructor.
  void note_call(std::string_view name, std::string_view detail = {});
  void event(const verbs::CmEvent& event);
  void state(std::string_view name);

 private:
  void report_call(std::string_view name, Clock::time_point start, int status, std::string detail);
  void report(TraceEvent::Kind kind, std::string_view name, Clock::time_point start, int status,
              std::string detail);

  const TraceCallback* callback_ = nullptr;
  bool collects_ = false;
  std::vector<TraceEvent> collected_;
  std::uint64_t id_ = 0;
  Clock::time_point last_step_ = never;
};

}  // namespace asio_rdma::detail
