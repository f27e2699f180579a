#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <vector>

/// The seam is a preloaded library between a program and rdma-core. It always holds the program to
/// what hardware demands and the software devices forgive, and aborts it at the first violation.
/// Through this interface a test also makes things go wrong.
namespace seam {

/// Makes a call fail without effect. Calls that destroy still do so, or each would be a leak.
struct Fault {
  /// The start of the names of the calls that count, librdmacm's own included. Empty for all.
  std::string call{};
  /// Which of those fails, from 1. With 0, none does.
  std::size_t nth = 1;
  int error = 0;
  /// Whether all that follow it fail too.
  bool lasting = false;
};

/// Runs once, at the start of the next call of that name.
struct Interruption {
  std::string call{};
  std::function<void()> action{};
};

/// What one device claims and grants, where that is less than it has.
struct Limits {
  static constexpr int none = std::numeric_limits<int>::max();

  std::string device{};
  int queue_depth = none;
  int completions = none;
  int segments = none;
  int read_depth = none;
  int inline_size = none;
};

struct Plan {
  Fault fault{.nth = 0};
  Interruption interruption{};
  Limits limits{};
  /// Clients never send the third message of InfiniBand's and RoCE's handshake.
  bool lose_last_handshake_message = false;
};

/// What has happened since the plan was set.
struct Record {
  std::map<std::string, std::size_t> calls;
  std::size_t faults = 0;
  std::size_t failed_completions = 0;
  /// The flags of each registration.
  std::vector<unsigned> access;
  /// Of all that was ever created: ids, channels, domains, regions and queues.
  std::size_t live_objects = 0;
};

struct Control {
  void (*follow)(Plan plan);
  Record (*record)();
};

}  // namespace seam

/// For `dlsym`.
extern "C" seam::Control asio_rdma_seam();
