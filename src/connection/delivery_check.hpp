#pragma once

#include <functional>
#include <variant>

#include "connection/socket_watch.hpp"
#include "verbs/behaviour.hpp"

namespace asio_rdma::detail {

/// Answers "did it arrive?" for a connection, in whichever way its device allows.
class DeliveryCheck {
 public:
  enum class Answer {
    arrived,     // Or nothing more can be learnt.
    needs_read,  // Post an empty READ, and ask again when it has completed.
    later,       // The `SocketWatch` will report.
  };

  /// `make_watch` is called only for a device that needs one.
  DeliveryCheck(const verbs::Behaviour& device, bool can_read,
                const std::function<std::unique_ptr<SocketWatch>()>& make_watch)
      : can_read_(can_read) {
    if (device.empty_read_is_unsafe) {
      way_ = make_watch();
    } else if (device.completion_is_local && can_read) {
      way_ = ByEmptyRead();
    }
  }

  /// For a send queue that has drained. `unconfirmed`: something in it completed only locally.
  Answer ask(bool unconfirmed) {
    if (SocketWatch* watch = socket(); watch != nullptr && (unconfirmed || watch->is_waiting())) {
      watch->await_acknowledgement();
      return Answer::later;
    }
    return unconfirmed && probes_with_read() ? Answer::needs_read : Answer::arrived;
  }
  /// For when the socket has shown nothing.
  [[nodiscard]] Answer ask_without_socket() const noexcept {
    return can_read_ ? Answer::needs_read : Answer::arrived;
  }

  /// An empty WRITE that completes only locally says nothing of the peer, unless the socket does.
  [[nodiscard]] bool probes_with_read() const noexcept {
    return std::holds_alternative<ByEmptyRead>(way_);
  }

  void amend(Liveness::Activity& activity, Clock::time_point now, Clock::duration interval) const {
    if (SocketWatch* watch = socket()) watch->amend(activity, now, interval);
  }

  /// For a connection that has ended unasked. It comes before rdma_disconnect closes the socket.
  [[nodiscard]] SocketWatch::End inspect_end() const noexcept {
    const SocketWatch* watch = socket();
    return watch != nullptr ? watch->inspect_end() : SocketWatch::End();
  }

  void stop() noexcept {
    if (SocketWatch* watch = socket()) watch->stop();
  }

 private:
  /// Also where the peer allows no READ: then the completion is all that there is.
  struct ByCompletion {};
  struct ByEmptyRead {};
  using BySocket = std::unique_ptr<SocketWatch>;

  [[nodiscard]] SocketWatch* socket() const noexcept {
    const auto* watch = std::get_if<BySocket>(&way_);
    return watch != nullptr ? watch->get() : nullptr;
  }

  std::variant<ByCompletion, ByEmptyRead, BySocket> way_;
  bool can_read_;
};

}  // namespace asio_rdma::detail
