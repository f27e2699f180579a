#pragma once

#include <asio_rdma/endpoint.hpp>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "engine/clock.hpp"

namespace asio_rdma::detail {

/// What the process remembers of its servers' RDMA. Any thread may use it.
///
/// Silence from a host that has never answered stands for all its ports, since it has no device. A
/// host that has answered is only busy, so there it takes two silences in a row, and holds for one
/// port.
class KnownServers {
 public:
  /// Beyond this many, the entry that was noted longest ago is forgotten.
  static constexpr std::size_t capacity = 1024;

  static KnownServers& instance();

  /// Whether to try RDMA. Once a silence is `retry_after` old, one caller is told to.
  bool claim_attempt(const Endpoint& server, Clock::time_point now, Clock::duration retry_after);
  /// Whether an attempt that is under way has since been proved useless by another.
  [[nodiscard]] bool has_fallen_silent(const Endpoint& server, Clock::time_point since) const;
  /// A count that changes with each answer of that server.
  [[nodiscard]] std::uint64_t answers_of(const Endpoint& server) const;

  /// An acceptance or a rejection.
  void note_answer(const Endpoint& server);
  void note_silence(const Endpoint& server, Clock::time_point began, Clock::time_point now);

 private:
  struct Entry {
    std::uint64_t answers = 0;
    /// The first of a host that has answered. It is forgiven.
    std::optional<Clock::time_point> first_silence;
    std::optional<Clock::time_point> silent_at;
    Clock::time_point last_attempt{};
    std::uint64_t last_touched = 0;
  };

  [[nodiscard]] Entry find(const Endpoint& key) const;
  /// The host's key, which has port 0, or else the server's.
  [[nodiscard]] Endpoint key_of_silence(const Endpoint& server) const;
  Entry& touch(const Endpoint& key);

  mutable std::mutex mutex_;
  std::map<Endpoint, Entry> entries_;
  std::uint64_t touches_ = 0;
};

}  // namespace asio_rdma::detail
