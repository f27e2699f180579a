#pragma once

#include "connection/reliable_connection.hpp"
#include "socket/carrier.hpp"
#include "socket/optional_buffer.hpp"

namespace asio_rdma::detail {

/// What every protocol on RDMA shares: its connection, its memory, and how it ends.
class RdmaCarrier : public Carrier, private ReliableConnection::User {
 public:
  void poll() final { connection_.poll(); }
  void apply(const SocketOptions& options) final;
  void abort(const Failure& failure) final;

  [[nodiscard]] bool has_ended() const noexcept final { return has_let_go_; }
  [[nodiscard]] std::uint64_t progress() const noexcept final { return sends_.retired(); }
  [[nodiscard]] std::string diagnostic() const final;

 protected:
  /// How far the peer has said goodbye.
  enum class Goodbye {
    none,
    may_answer_by_leaving,  // It has shut down, and waited only for this end's goodbye.
    may_leave,              // Both ends have shut down.
    complete,
  };

  /// As for an `OptionalBuffer`.
  struct Growth {
    unsigned access;
    std::uint64_t strain_per_lap;
  };

  /// The protocol's constructor ends with `connection_.start()`.
  RdmaCarrier(SocketView& socket, Established& established, Growth of_receives, Growth of_sends);

  [[nodiscard]] virtual OptionalBuffer::Flow inflow() const noexcept = 0;
  [[nodiscard]] virtual OptionalBuffer::Flow outflow() const noexcept = 0;
  virtual void set_receive_buffer_size(std::size_t most) noexcept = 0;
  virtual void set_send_buffer_size(std::size_t most) noexcept = 0;

  [[nodiscard]] virtual Goodbye peers_goodbye() const noexcept = 0;
  /// The queue pair is gone, so the protocol releases the keys that it has given out.
  virtual void let_go() noexcept {}

  /// Begins every `advance`. True once the connection is gone.
  bool look_for_end() {
    connection_.on_visit(true);
    if (!failure_ && !ended_) return false;
    end();
    return true;
  }
  /// Ends every `advance`. `has_backlog()`: something waits to be posted that no operation stands
  /// for.
  template <class HasBacklog = std::true_type>
  void note_posts(HasBacklog has_backlog = {}) noexcept {
    sending_.set(sends_.retired() != sends_.enlisted() || has_backlog());
    // run() must not return before the last work request has left, and only a completion tells
    // that.
    if (sends_.unsignalled() != 0) sending_.call_when_idle();
  }
  /// False if the program has taken more since the last call: it may well go on, so a copy to the
  /// heap waits for the visit after its handlers.
  bool has_reader_paused(std::uint64_t taken) noexcept {
    if (std::exchange(taken_at_last_look_, taken) == taken) return true;
    socket_.owner.request_visit();
    return false;
  }
  [[nodiscard]] std::size_t pinned_bytes() const noexcept {
    return memory_->pinned_bytes() + receive_buffer_.pinned_bytes() + send_buffer_.pinned_bytes();
  }
  /// For a peer that has broken the protocol's rule.
  void cut_off(const std::exception& violation);
  /// Once the goodbye is posted.
  void disconnect();

  /// Whether this end's disconnect has proved that all that it posted has arrived.
  [[nodiscard]] bool has_disconnected() const noexcept { return has_disconnected_; }
  [[nodiscard]] bool ended_in_order() const noexcept;

  SocketView& socket_;
  // The memory comes before the connection, which must end first.
  std::unique_ptr<ProtocolMemory> memory_;
  OptionalBuffer receive_buffer_;
  OptionalBuffer send_buffer_;
  const Clock::duration keepalive_;
  const Role role_;
  ReliableConnection connection_;
  SendQueue& sends_;
  /// A breach of the protocol, a stall, or why this end aborted.
  std::optional<Failure> failure_;
  /// Set once the connection is gone.
  error_code ended_;

 private:
  void on_sends_retired() final { socket_.owner.request_visit(); }
  void on_end(const Ending& ending) final;
  void end();

  BackgroundWork sending_;
  std::uint64_t taken_at_last_look_ = 0;
  bool is_disconnecting_ = false;
  bool has_disconnected_ = false;
  bool has_let_go_ = false;
};

}  // namespace asio_rdma::detail
