#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

/// The seam is a preloaded library between a program and rdma-core. It always holds the program to
/// what hardware demands and the software devices forgive, and aborts it at the first violation.
/// Through this interface a test also makes things go wrong, and has a device imitate an adapter.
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

/// An event that answers `rdma_connect`, in place of the peer.
struct Answer {
  /// An `rdma_cm_event_type`.
  int event = 0;
  int status = 0;
  /// How many calls get it.
  std::size_t count = 0;
};

struct Settings {
  /// How long a personality's calls that wait for the peer do. `RDMA_LIKE_STALL_MS` adds to it.
  std::chrono::milliseconds stall{};
  /// How long `rdma_destroy_id` takes for an id that has a peer's address.
  std::chrono::milliseconds destroying_peers_id{};
  /// Of every DISCONNECTED. cxgb4 tells a reset that way.
  int disconnect_status = 0;
  /// Every failed completion is a flush, as Soft-RoCE's first one sometimes is in Linux 6.12.
  bool flush_hides_status = false;
  /// Ports only say so.
  bool link_down = false;
  /// Ports say that they are InfiniBand's, need a GID in every path, and have two P_Keys.
  bool infiniband_virtual_function = false;
  /// The path of each connect request leads to another host, whatever address the request states.
  bool foreign_path = false;
};

struct Plan {
  Fault fault{.nth = 0};
  Interruption interruption{};
  Limits limits{};
  /// Clients never send the third message of InfiniBand's and RoCE's handshake.
  bool lose_last_handshake_message = false;
  Answer answer{};
  Settings settings{};
  /// Fills `Record::sequence`.
  bool keeps_sequence = false;
};

/// What has happened since the plan was set.
struct Record {
  std::map<std::string, std::size_t> calls;
  /// The program's own calls in their order, without those that librdmacm makes.
  std::vector<std::string> sequence;
  std::size_t faults = 0;
  std::size_t failed_completions = 0;
  /// The flags of each registration.
  std::vector<unsigned> access;
  std::size_t unsignalled_requests = 0;
  std::size_t inline_requests_without_lkey = 0;
  std::set<int> completion_vectors;
  /// Of the latest queue pair that was given one.
  unsigned pkey_index = 0;
  /// Of all that was ever created: ids, channels, domains, regions and queues.
  std::size_t live_objects = 0;
};

struct Control {
  void (*follow)(Plan plan);
  Record (*record)();
  /// Takes a name of `with-rdma --like`, or an empty one.
  void (*impersonate)(std::string_view name);
};

}  // namespace seam

/// For `dlsym`.
extern "C" seam::Control asio_rdma_seam();
