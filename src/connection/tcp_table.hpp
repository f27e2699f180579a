#pragma once

#include <asio_rdma/endpoint.hpp>
#include <istream>
#include <optional>
#include <string>
#include <unordered_map>

#include "engine/clock.hpp"

namespace asio_rdma::detail {

struct TcpState {
  bool has_unacknowledged = false;
  /// The peer has let a retransmission timer run out, and has not answered since.
  bool retransmitting = false;
};

/// The kernel's list of TCP sockets, in the format of /proc/net/tcp and tcp6.
class TcpTable {
 public:
  void add(std::istream& listing);
  [[nodiscard]] std::optional<TcpState> find(const Endpoint& local, const Endpoint& remote) const;

 private:
  std::unordered_map<std::string, TcpState> sockets_;
};

/// A socket of this machine as it was at `not_before` or later. Connections share one reading.
std::optional<TcpState> tcp_state(const Endpoint& local, const Endpoint& remote,
                                  Clock::time_point not_before);

}  // namespace asio_rdma::detail
