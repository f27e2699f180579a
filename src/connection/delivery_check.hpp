#pragma once

#include <functional>
#include <memory>

#include "soft_iwarp/tcp_monitor.hpp"
#include "verbs/behaviour.hpp"

namespace asio_rdma::detail {

/// Answers "did it arrive?" where a completion does not: with an empty READ, which is answered only
/// after all that was sent before it has been placed. Soft-iWARP needs a `TcpMonitor` too.
class DeliveryCheck {
 public:
  enum class Answer {
    finished,    // Nothing more can be learnt. `SendQueue::confirmed` tells what has arrived.
    needs_read,  // Post an empty READ, and ask again when it has completed.
    later,       // The `TcpMonitor` will report.
  };

  /// `make_monitor` is called only for a device that needs one.
  DeliveryCheck(const verbs::Behaviour& device, bool can_read,
                const std::function<std::unique_ptr<TcpMonitor>()>& make_monitor)
      : socket_(device.empty_read_is_unsafe ? make_monitor() : nullptr),
        can_read_(device.completion_is_local && can_read) {}

  /// For a send queue that has drained. `unconfirmed`: something in it completed only locally.
  Answer ask(bool unconfirmed, bool peer_may_refuse) {
    if (socket_ && (unconfirmed || socket_->is_waiting())) {
      socket_->await_acknowledgement(peer_may_refuse);
      return Answer::later;
    }
    return unconfirmed ? ask_without_socket() : Answer::finished;
  }
  /// For when the socket has proved nothing.
  [[nodiscard]] Answer ask_without_socket() const noexcept {
    return can_read_ ? Answer::needs_read : Answer::finished;
  }

  /// An empty WRITE that completes only locally says nothing of the peer, unless the socket does.
  [[nodiscard]] bool probes_with_read() const noexcept { return can_read_ && !socket_; }

  void amend(Liveness::Activity& activity) const {
    if (socket_) socket_->amend(activity);
  }

  /// For a connection that has ended unasked. It comes before rdma_disconnect closes the socket.
  [[nodiscard]] TcpMonitor::End inspect_end() const noexcept {
    return socket_ ? socket_->inspect_end() : TcpMonitor::End();
  }

  void stop() noexcept {
    if (socket_) socket_->stop();
  }

 private:
  std::unique_ptr<TcpMonitor> socket_;
  bool can_read_;
};

}  // namespace asio_rdma::detail
