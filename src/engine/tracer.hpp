#pragma once

#include <asio_rdma/trace.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/clock.hpp"
#include "verbs/event_channel.hpp"
#include "verbs/failure.hpp"
#include "verbs/observed_call.hpp"
#include "verbs/queue_pair.hpp"

namespace asio_rdma::detail {

class Engine;

/// Prints to standard error if `ASIO_RDMA_TRACE` asks for it, and is empty otherwise.
TraceCallback trace_from_environment();

/// Reports the steps of one connection or listener. Details are given as functions, so that nothing
/// is formatted, and no clock is read, while the trace is off.
class Tracer final : public verbs::CallObserver {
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

  /// Whether a queue pair that starts now on `engine` is to report its transfers.
  static bool wants_transfers(Engine& engine);

  /// For as long as the result lives, the calls that make, modify and destroy resources on this
  /// thread are steps of this tracer.
  verbs::Observing observe() noexcept { return verbs::Observing(is_on() ? this : nullptr); }

  /// For a call that does not report itself.
  template <class Call, class Detail>
  void call(std::string_view name, Call call, Detail detail) {
    if (!is_on()) return call();
    const verbs::Observing scope(this);
    const Clock::time_point start = Clock::now();
    try {
      call();
    } catch (const verbs::Failure& failure) {
      on_call(name, Clock::now() - start, failure.system_number(), failure.what());
      throw;
    }
    const Clock::duration took = Clock::now() - start;
    on_call(name, took, 0, detail());
  }

  template <class Call>
  void call(std::string_view name, Call call) {
    this->call(name, call, [] { return std::string(); });
  }

  /// For a call that the pool will make after this tracer has gone.
  void note_later_call(std::string_view name);
  void event(const verbs::CmEvent& event);
  void state(const verbs::QueuePair& queue_pair);
  void completion(const ibv_wc& completion);
  void on_call(std::string_view name, Clock::duration took, int error, std::string detail) override;

 private:
  void report(TraceEvent::Kind kind, std::string_view name, Clock::duration took, int status,
              std::string detail);

  const TraceCallback* callback_ = nullptr;
  bool collects_ = false;
  std::vector<TraceEvent> collected_;
  std::uint64_t id_ = 0;
  /// The end of the last timed call, or the last event.
  Clock::time_point last_step_ = never;
};

}  // namespace asio_rdma::detail
