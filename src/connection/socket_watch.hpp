#pragma once

#include <functional>

#include "connection/liveness.hpp"
#include "connection/tcp_table.hpp"
#include "engine/deadlines.hpp"

namespace asio_rdma::detail {

/// On Soft-iWARP, learns from the connection's TCP socket what elsewhere an empty READ tells.
///
/// That driver ends the connection when an empty READ finds the peer's transmitter busy: it answers
/// with the buffer of the request before.
class SocketWatch {
 public:
  enum class Result {
    acknowledged,  // The peer has all that was sent.
    settled,       // And it has had time to object, or to finish a disconnect of its own.
    unknown,       // The socket is not listed, or never falls silent.
  };

  SocketWatch(Deadlines& deadlines, Endpoint local, Endpoint remote,
              std::function<void(Result)> report);

  /// Adds what the socket shows: a request that has completed may still be stuck in it.
  void amend(Liveness::Activity& activity, Clock::time_point now, Clock::duration interval) const;

  /// Does nothing if it is waiting already.
  void await_acknowledgement();
  [[nodiscard]] bool is_waiting() const noexcept { return deadline_.is_set(); }
  void stop() noexcept { deadline_.clear(); }

 private:
  void look();
  void look_again_in(Clock::duration pause);

  Deadlines& deadlines_;
  Endpoint local_;
  Endpoint remote_;
  std::function<void(Result)> report_;
  Deadline deadline_;
  Clock::time_point began_;
  Clock::time_point last_look_;
  bool acknowledged_ = false;
};

}  // namespace asio_rdma::detail
