#pragma once

#include <algorithm>
#include <asio_rdma/statistics.hpp>
#include <deque>

#include "setup/handshake.hpp"

namespace asio_rdma::detail {

/// The RDMA clients that were lately refused for lack of room, and so may come by TCP next.
class RefusedClients {
 public:
  void add(const asio::ip::address& client) {
    constexpr std::size_t capacity = 1024;
    if (entries_.size() == capacity) entries_.pop_front();
    entries_.push_back({client, Clock::now()});
  }

  /// Whether `client` is one of them. Each refusal answers once.
  bool take(const asio::ip::address& client) noexcept {
    constexpr std::chrono::seconds lifetime{10};
    while (!entries_.empty() && Clock::now() - entries_.front().time > lifetime)
      entries_.pop_front();
    const auto found = std::ranges::find(entries_, client, &Entry::client);
    if (found == entries_.end()) return false;
    entries_.erase(found);
    return true;
  }

 private:
  struct Entry {
    asio::ip::address client;
    Clock::time_point time;
  };

  std::deque<Entry> entries_;
};

/// What an acceptor shares with its listeners.
struct Listening {
  /// For the accepted connections.
  SetupPlan plan;
  bool is_v6_only = false;
  /// What the program gave to `listen`.
  std::size_t backlog = SIZE_MAX;
  AcceptorStatistics statistics{};
  RefusedClients refused{};
};

}  // namespace asio_rdma::detail
