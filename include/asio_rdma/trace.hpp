#pragma once

#include <asio_rdma/detail/executor.hpp>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace asio_rdma {

/// One step in the life of a connection or a listener.
///
/// The text of `name` and `purpose` lasts as long as the program.
struct TraceEvent {
  enum class Kind {
    call,        ///< The library called rdma_cm or verbs.
    event,       ///< rdma_cm reported an event.
    state,       ///< `ibv_query_qp` found the queue pair in a new state.
    completion,  ///< A work request completed. Only with `TraceLevel::transfers`.
  };

  Kind kind = Kind::call;
  /// Tells the connections and listeners of this process apart. Counts from 1.
  std::uint64_t id = 0;
  /// As the manual pages spell it: "rdma_connect", "RDMA_CM_EVENT_ESTABLISHED", "RTS".
  std::string_view name;
  /// Arguments or results worth knowing. May be empty.
  std::string detail;
  /// Why the step is there, in a few words.
  std::string_view purpose;
  /// 0 on success. For a call an `errno` value; for an event or a completion its status.
  int status = 0;
  /// When the step ended.
  std::chrono::steady_clock::time_point time;
  /// How long the call took, or how long after the previous call or event the event came. Zero if
  /// the step was not timed.
  std::chrono::steady_clock::duration duration{};
};

/// The step as one line of text, as `ASIO_RDMA_TRACE=1` prints it.
std::string to_string(const TraceEvent& event);

using TraceCallback = std::function<void(const TraceEvent&)>;

enum class TraceLevel {
  connections,  ///< How connections are set up and ended.
  transfers,    ///< Also each work request and completion, for connections established from now on.
};

namespace detail {
void set_trace(const IoExecutor& io, TraceCallback callback, TraceLevel level);
}

/// Reports every step on a context to `callback`. An empty callback ends the trace.
///
/// The callback is no handler: it runs in the midst of the library's work, one call at a time. It
/// must not throw, nor use this library.
template <detail::ExecutorOrContext Context>
void set_trace(Context&& context, TraceCallback callback,
               TraceLevel level = TraceLevel::connections) {
  detail::set_trace(detail::IoExecutor(detail::executor_of(context)), std::move(callback), level);
}

}  // namespace asio_rdma
