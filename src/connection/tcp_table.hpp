#pragma once

#include <asio_rdma/endpoint.hpp>
#include <istream>
#include <optional>
#include <string>
#include <unordered_map>

#include "connection/tcp_state.hpp"
#include "engine/clock.hpp"

namespace asio_rdma::detail {

/// The kernel's established TCP sockets, in the format of /proc/net/tcp and tcp6. Reading them all
/// is slow, so this is only for where there is no sock_diag.
class TcpTable {
 public:
  void add(std::istream& listing);
  [[nodiscard]] std::optional<TcpState> find(const Endpoint& local, const Endpoint& remote) const;

 private:
  std::unordered_map<std::string, TcpState> sockets_;
};

/// A socket of this machine as it was at `not_before` or later. Connections share one reading.
std::optional<TcpState> find_in_proc(const Endpoint& local, const Endpoint& remote,
                                     Clock::time_point not_before);

}  // namespace asio_rdma::detail
