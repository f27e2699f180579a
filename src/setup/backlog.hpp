#pragma once

#include <algorithm>
#include <asio_rdma/connection_options.hpp>
#include <cstddef>

#include "engine/clock.hpp"

namespace asio_rdma::detail {

/// A listener's policy: when to begin a handshake, for which client, and when to give one up to
/// make room. No I/O.
class Backlog {
 public:
  /// A client that has not answered for this long no longer stands for an accept, and the newest
  /// clients then take turns with the oldest.
  static constexpr std::chrono::milliseconds stall_timeout{200};
  /// When the backlog is full, its oldest handshake must go once nothing has moved for this long,
  /// or once a handshake that began this much later has succeeded.
  static constexpr std::chrono::milliseconds eviction_timeout{500};

  struct Load {
    std::size_t accepts = 0;
    std::size_t waiting_requests = 0;
    std::size_t handshakes = 0;
    /// Established, and not yet handed out.
    std::size_t connections = 0;
    /// Of the oldest handshake.
    Clock::time_point oldest_began = never;
    /// One handshake at a time makes its queues, so clients are answered in order.
    bool is_preparing = false;
    /// The latest handshake found no locked memory, descriptor or queue.
    bool lacks_room = false;
    /// The program looks at some requests itself, so none may be accepted unasked.
    bool program_takes_requests = false;
    /// As on TCP, handshakes need no pending accept.
    bool runs_ahead = false;
    /// The program's own bound on the handshakes and connections.
    std::size_t most_held = SIZE_MAX;
  };

  enum class Step { wait, begin_oldest, begin_newest, evict_oldest };

  struct Decision {
    Step step = Step::wait;
    /// For `wait`: when time alone changes the answer.
    Clock::time_point ask_again = never;
  };

  /// Each handshake pins `pinned_bytes`. `locked_memory_limit` is the process's.
  Backlog(const BacklogOptions& options, std::size_t pinned_bytes,
          std::size_t locked_memory_limit) noexcept;

  /// The most handshakes and unclaimed connections that there are at once.
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }

  /// The caller carries the step out, and asks again.
  Decision decide(const Load& load, Clock::time_point now) noexcept;
  void note_handshake_ended(Clock::time_point now) noexcept { last_progress_ = now; }
  void note_established(Clock::time_point began) noexcept {
    latest_success_began_ = std::max(latest_success_began_, began);
  }

 private:
  std::size_t capacity_;
  Clock::time_point last_progress_;
  Clock::time_point latest_success_began_;
  bool took_newest_ = false;
  bool follows_eviction_ = false;
};

}  // namespace asio_rdma::detail
