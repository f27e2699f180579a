#pragma once

#include <algorithm>
#include <asio_rdma/endpoint.hpp>
#include <cstdint>
#include <map>

#include "engine/clock.hpp"

namespace asio_rdma::detail {

/// What a context remembers of its servers' RDMA: which were silent, and which have ever answered.
class KnownServers {
 public:
  /// Beyond this many, the server that was noted longest ago is forgotten.
  static constexpr std::size_t capacity = 1024;

  void note_silence(const Endpoint& server, Clock::time_point until) {
    touch(server).silent_until = until;
  }
  void note_answer(const Endpoint& server) {
    Entry& entry = touch(server);
    entry.has_answered = true;
    entry.silent_until = {};
  }

  [[nodiscard]] bool is_silent(const Endpoint& server, Clock::time_point now) const {
    const auto found = entries_.find(server);
    return found != entries_.end() && now < found->second.silent_until;
  }
  [[nodiscard]] bool has_answered(const Endpoint& server) const {
    const auto found = entries_.find(server);
    return found != entries_.end() && found->second.has_answered;
  }

 private:
  struct Entry {
    Clock::time_point silent_until{};
    bool has_answered = false;
    std::uint64_t last_touched = 0;
  };

  Entry& touch(const Endpoint& server) {
    if (entries_.size() == capacity && !entries_.contains(server)) {
      entries_.erase(std::min_element(entries_.begin(), entries_.end(), [](auto& one, auto& other) {
        return one.second.last_touched < other.second.last_touched;
      }));
    }
    Entry& entry = entries_[server];
    entry.last_touched = ++touches_;
    return entry;
  }

  std::map<Endpoint, Entry> entries_;
  std::uint64_t touches_ = 0;
};

}  // namespace asio_rdma::detail
