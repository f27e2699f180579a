#pragma once

#include <asio_rdma/detail/destination.hpp>
#include <optional>

#include "connection/established.hpp"
#include "engine/engine.hpp"
#include "socket/tcp_socket.hpp"

namespace asio_rdma::detail {

/// Tries a server's addresses in turn by TCP. A part of an `IoObject`; destroying it cancels it.
class TcpDialer {
 public:
  /// The addresses share the time until `end`. The owner ends the last one's. `opened` is the
  /// socket that the program has opened, if it has.
  TcpDialer(IoObject& owner, Destination server, Clock::time_point end, TcpSocket opened);

  /// For each visit of the owner. Tells whether it has connected.
  bool advance();

  /// Set once every address has failed.
  [[nodiscard]] const std::optional<Failure>& failure() const noexcept { return failure_; }
  /// Of the address that is being tried, if its time ends now.
  [[nodiscard]] Failure explain_silence() const;
  SetupResult take_result();

 private:
  bool try_current();
  TcpSocket socket_for(const Endpoint& server);

  IoObject& owner_;
  Destination server_;
  Clock::time_point end_;
  std::size_t current_ = 0;
  TcpSocket opened_;
  TcpSocket socket_;
  std::optional<Watch> watch_;
  Deadline next_address_;
  bool has_used_its_share_ = false;
  std::optional<Failure> most_telling_;
  std::optional<Failure> failure_;
};

}  // namespace asio_rdma::detail
