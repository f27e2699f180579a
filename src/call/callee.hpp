#pragma once

#include <asio_rdma/call.hpp>
#include <deque>

#include "call/bodies.hpp"

namespace asio_rdma::detail::calls {

/// The peer's calls. An id is taken until this end's last word on it has gone: a REPLY with all of
/// its body in it, or an END. What the peer sent before it heard that is then ignored.
class Callee {
 public:
  explicit Callee(Common& common) noexcept : common_(common) {}

  /// A `Call` that it completes with has its request, and no state yet.
  void start_next_call(CallOperation& operation, Now& now) noexcept;
  void start_receive(const Received& request, CallOperationWith<std::size_t>& receive) noexcept;
  void start_reply(const Received& request, CallOperation& reply) noexcept;
  /// The program's `Call` is gone.
  void drop(ReceivedPointer& request) noexcept;
  [[nodiscard]] bool is_abandoned(const Received& request) noexcept;
  /// Whether the call has no reply yet, or one that may still read the call's head.
  [[nodiscard]] bool needs_call(const Received& request) noexcept;
  /// `error` is `timed_out` or `operation_aborted`.
  void give_up(CallOperation& operation, error_code error) noexcept;
  /// Refuses the calls that the program has not taken. Gives the count of those before them.
  std::uint64_t drain() noexcept;

  void write_frame(Exchange& exchange, Frame& frame);
  void on_frame_sent() noexcept {
    if (being_sent_ != nullptr) finish(being_sent_, {});
  }

  // These throw a `Violation`.
  void on_call(const Header& header, asio::const_buffer frame, Now& now);
  void on_cancel(const Header& header);
  void on_fetch(const Header& header) { common_.sender.on_fetch(find(header).outgoing); }

  /// For a reply, or a receive.
  void on_whole_body(CallOperation& operation) noexcept;
  void end(error_code error, error_code for_later_ones) noexcept;

  [[nodiscard]] bool has_unanswered() const noexcept { return held_ != 0; }
  /// Whether a reply or a receive is pending.
  [[nodiscard]] bool has_transfers() const noexcept { return transfers_ != 0; }

 private:
  enum class Phase : std::uint8_t {
    unused,
    queued,
    held,       // The program has the `Call`.
    replying,   // The REPLY is due.
    supplying,  // The caller fetches the reply's body.
    ending,     // The END is due.
    closed,
  };
  struct PeersCall : Exchange {
    explicit PeersCall(std::size_t index) noexcept : Exchange(index, false) {}

    Phase phase = Phase::unused;
    bool is_cancelled = false;
    bool is_body_taken = false;
    CallOperation* receive = nullptr;
    /// Until the program takes it.
    ReceivedPointer request;
  };

  PeersCall& find(const Header& header);
  /// Null if the id has gone on to another call.
  PeersCall* find(const Received& request) noexcept;
  [[nodiscard]] error_code obstacle_to(const PeersCall* exchange) const noexcept;
  void deliver(Now& now) noexcept;
  void finish(CallOperation*& operation, error_code error) noexcept;
  void stop_receive(PeersCall& exchange, error_code error) noexcept;
  void leave(PeersCall& exchange, Phase next, error_code outcome_of_reply) noexcept;

  Common& common_;
  /// By id. They are made as they are needed.
  std::deque<PeersCall> exchanges_;
  List<Exchange> queued_;
  /// A caller that has cancelled may read no more, and many ENDs would then block a drain. One free
  /// id is enough for its next call, and the other ENDs wait for that.
  List<Exchange> withheld_;
  bool has_freed_an_id_ = false;
  OperationQueue<CallOperation> next_calls_;
  /// A small reply whose frame is on its way.
  CallOperation* being_sent_ = nullptr;
  std::size_t held_ = 0;
  std::size_t transfers_ = 0;
  std::uint64_t arrived_ = 0;
  /// What `async_next_call` gives, once no call is taken any more.
  error_code refusal_;
  error_code ending_;
};

}  // namespace asio_rdma::detail::calls
