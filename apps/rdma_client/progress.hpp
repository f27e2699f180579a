#pragma once

#include <cstdint>

#include "rdma_client/options.hpp"
#include "rdma_client/report.hpp"

namespace programs {

/// Throws if all datagrams so far were lost, which leaves nothing to report.
void require_an_echo(const Meter& meter);

/// Watches a running test: shows how far it is on a terminal, and notices when it is stuck.
class Progress {
 public:
  Progress(const ClientOptions& options, const Result& result);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Wipes the line from the terminal.
  ~Progress();

  /// To be called once a second. Throws if the server has stopped echoing.
  void tick();

 private:
  void show();

  const ClientOptions& options_;
  const Result& result_;
  std::uint64_t operations_before_ = 0;
  unsigned silent_seconds_ = 0;
  bool shown_ = false;
};

}  // namespace programs
