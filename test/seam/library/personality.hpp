#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstdint>
#include <string_view>

#include "seam/control.hpp"

namespace seam {

/// How a real adapter's driver answers, for a software device of the same transport to imitate.
/// The defaults change nothing.
struct Personality {
  enum class ReadDepths { negotiated, halved_request, never_sent };

  std::string_view name{};
  bool iwarp = false;
  std::uint32_t vendor = 0;
  std::uint32_t part = 0;
  Limits limits{};

  bool connections = true;
  bool datagrams = true;
  bool atomics = true;
  bool shared_receives = true;
  /// What it adds to iWARP.
  bool write_with_immediate = false;
  bool send_with_immediate = false;

  /// The `errno` of a queue pair beyond the limits. With 0, `errno` is left alone.
  int refusal = EINVAL;
  /// Of a send queue, in blocks of 64 bytes.
  int send_queue_blocks = Limits::none;
  /// Whether its queues count against the limit on locked memory.
  bool pins_queues = false;
  /// What its ports report, although only InfiniBand has LIDs.
  std::uint16_t lid = 0;
  bool tells_message_size = true;
  bool ignores_inline = false;
  bool refuses_atomic_access = false;
  bool refuses_key_zero = false;
  /// What a post returns once the queue pair has ended.
  int late_post = 0;
  /// The provider reads `sg_list[0]` whatever `num_sge` says.
  bool always_reads_an_entry = false;

  /// The status of iWARP's REJECTED, if the peer's program refused, and if nobody listens.
  int rejected = 0;
  int no_listener = 0;
  ReadDepths read_depths = ReadDepths::negotiated;

  bool accept_waits = false;
  bool destroy_waits_after_disconnect = false;

  /// False for a software device that is left as it is.
  explicit operator bool() const noexcept { return !name.empty(); }
  [[nodiscard]] bool has_immediate() const noexcept {
    return write_with_immediate || send_with_immediate;
  }
  [[nodiscard]] bool fits_send_queue(const ibv_qp_init_attr& wanted) const noexcept;
  [[nodiscard]] std::size_t pinned_for(const ibv_qp_init_attr& wanted) const noexcept;
  [[nodiscard]] std::size_t pinned_for_completions(int capacity) const noexcept;
  [[nodiscard]] std::size_t pinned_for(const ibv_srq_attr& wanted) const noexcept;
};

/// While set, this thread's new queue pairs are for sends, writes and reads alone.
inline thread_local bool has_named_its_operations = false;

/// Ends the program for an unknown name. The empty one ends the imitation.
void impersonate(std::string_view name);

/// The one that `RDMA_LIKE` or `impersonate` names, if it is of this device's transport.
const Personality& personality_of(const ibv_context& context);

}  // namespace seam
