#pragma once

#include <asio_rdma/endpoint.hpp>
#include <functional>

#include "engine/deadlines.hpp"
#include "soft_iwarp/tcp_progress.hpp"
#include "transfer/liveness.hpp"

namespace asio_rdma::detail {

/// On Soft-iWARP, learns from the connection's TCP socket what elsewhere an empty READ tells.
///
/// That driver ends the connection when an empty READ finds the peer's transmitter busy: it answers
/// with the buffer of the request before.
class TcpMonitor {
 public:
  enum class Result {
    acknowledged,  // TCP has delivered all, to a peer that refuses nothing.
    settled,       // The peer has taken all, and has had time to finish a disconnect of its own.
    lost,          // The socket went away while TCP was retrying in vain.
    unproven,      // The socket is not listed, or the peer is silent, so an empty READ must tell.
  };

  /// What the socket tells of an end that this program did not ask for.
  struct End {
    /// What TCP kept trying in vain to deliver, when the socket was last seen.
    std::size_t stranded_bytes = 0;
    /// That was a moment ago, or a disconnect has been waiting for those bytes since.
    bool is_recent = false;
    /// The peer did not close its socket first, as it does when it leaves. A reset leaves no trace.
    bool was_terminated = false;
  };

  TcpMonitor(Deadlines& deadlines, Endpoint local, Endpoint remote, unsigned interface,
             std::function<void(Result)> report);

  /// Adds what the socket shows: a request that has completed may still be stuck in it.
  void amend(Liveness::Activity& activity);

  /// Does nothing if it is waiting already.
  void await_acknowledgement(bool peer_may_refuse);
  [[nodiscard]] bool is_waiting() const noexcept { return deadline_.is_set(); }
  void stop() noexcept {
    deadline_.clear();
    is_awaited_ = false;
  }

  [[nodiscard]] End inspect_end() const noexcept;

 private:
  std::optional<TcpState> read();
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
  bool is_awaited_ = false;
  bool peer_may_refuse_ = false;
  /// `TcpState::received` when the wait began, and when the last byte was seen to be acknowledged.
  std::uint64_t received_at_first_ = 0;
  std::optional<std::uint64_t> received_by_then_;
  unsigned looks_left_ = 0;
};

}  // namespace asio_rdma::detail
