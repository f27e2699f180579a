#pragma once

#include <asio_rdma/endpoint.hpp>
#include <functional>

#include "connection/liveness.hpp"
#include "connection/tcp_progress.hpp"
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
    lost,          // The socket went away while TCP was retrying in vain.
    unknown,       // The socket is not listed, or never falls silent.
  };

  /// What the socket tells of an end that this program did not ask for.
  struct End {
    /// What TCP kept trying in vain to deliver, when the socket was last seen.
    std::size_t stranded_bytes = 0;
    /// That was a moment ago, as it is while a disconnect waits for those bytes.
    bool is_recent = false;
    /// The peer did not close its socket first, as it does when it leaves. A reset leaves no trace.
    bool was_terminated = false;
  };

  SocketWatch(Deadlines& deadlines, Endpoint local, Endpoint remote, unsigned interface,
              std::function<void(Result)> report);

  /// Adds what the socket shows: a request that has completed may still be stuck in it.
  void amend(Liveness::Activity& activity, Clock::time_point now, Clock::duration interval);

  /// Does nothing if it is waiting already.
  void await_acknowledgement();
  [[nodiscard]] bool is_waiting() const noexcept { return deadline_.is_set(); }
  void stop() noexcept { deadline_.clear(); }

  [[nodiscard]] End inspect_end() const noexcept;

 private:
  std::optional<TcpState> read(Clock::time_point not_before);
  void look();
  void look_again_in(Clock::duration pause);

  Deadlines& deadlines_;
  Endpoint local_;
  Endpoint remote_;
  unsigned interface_;
  std::function<void(Result)> report_;
  Deadline deadline_;
  TcpProgress progress_;
  std::size_t stranded_bytes_ = 0;
  Clock::time_point last_seen_;
  Clock::time_point began_;
  Clock::time_point last_look_;
  bool acknowledged_ = false;
};

}  // namespace asio_rdma::detail
