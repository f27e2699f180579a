#pragma once

#include <cstdint>
#include <optional>

#include "common/ticker.hpp"
#include "rdma_client/options.hpp"
#include "rdma_client/report.hpp"

namespace programs {

/// Throws if all datagrams so far were lost, which leaves nothing to report.
void require_an_echo(const Meter& meter);

/// Watches a running test: shows how far it is, records its intervals, and throws from the context
/// if the server has stopped echoing.
class Progress {
 public:
  Progress(boost::asio::io_context& context, const ClientOptions& options, Result& result);

  /// Records the rest of the test as its last interval.
  void finish();

 private:
  void check_for_silence();
  void show() const;
  void end_interval(Clock::duration end);

  const ClientOptions& options_;
  Result& result_;
  std::uint64_t operations_before_ = 0;
  std::chrono::seconds silence_{};
  Interval recorded_;  ///< All the intervals so far, as one.
  Ticker each_second_;
  std::optional<Ticker> each_interval_;
};

}  // namespace programs
