#pragma once

#include <array>
#include <memory>
#include <optional>

#include "connection/reliable_connection.hpp"
#include "socket/carrier.hpp"
#include "stream/protocol.hpp"
#include "stream/stream_memory.hpp"

namespace asio_rdma::detail {

/// A `Stream` on RDMA: it runs the rsocket machine on a `ReliableConnection`.
class RdmaStream final : public Carrier, private ReliableConnection::User {
 public:
  RdmaStream(SocketQueues& socket, Established established);

  void advance() override;
  void on_new_read() override;
  void on_new_write() override;
  void poll() override { connection_.poll(); }
  void shut_down(asio::socket_base::shutdown_type what) override;
  void close() override;
  void abort(const Failure& failure) override;

  [[nodiscard]] bool has_ended() const noexcept override { return released_; }
  [[nodiscard]] error_code outcome_of_close() const noexcept override;
  [[nodiscard]] std::size_t undelivered_bytes() const noexcept override {
    return protocol_.undelivered();
  }
  [[nodiscard]] std::uint64_t progress() const noexcept override {
    return connection_.sends().retired();
  }
  [[nodiscard]] std::string diagnostic() const override;
  [[nodiscard]] Statistics statistics() const noexcept override;
  [[nodiscard]] std::size_t available() const noexcept override {
    return protocol_.readable().size();
  }

 private:
  static constexpr std::size_t max_steps = rsocket::Protocol::max_steps_in_flight;

  RdmaStream(SocketQueues& socket, Established& established, Role role);

  void on_receive(const ibv_wc& completion) override;
  void on_sends_retired() override;
  void on_end(const Ending& ending) override;

  void note_news() noexcept;
  void act_on_news();
  [[nodiscard]] bool can_post_step() const noexcept;
  [[nodiscard]] bool can_answer_unsignalled(std::size_t size) const noexcept;
  bool write_directly(Transfer& operation);
  void serve_reads();
  void serve_writes();
  template <class Copy>
  void copy(std::size_t size, Copy copy);
  void send_steps();
  void post(const rsocket::Step& step);
  void post_with_notice_as_send(const rsocket::Step& step, ibv_send_wr& write);
  void handle_end();
  [[nodiscard]] bool ended_in_order() const noexcept;

  SocketQueues& socket_;
  /// Before the connection, which must end first.
  std::unique_ptr<StreamMemory> memory_;
  ReliableConnection connection_;
  rsocket::Protocol protocol_;
  BackgroundWork sending_;
  Statistics statistics_;

  /// A ring: for each step in flight, `SendQueue::enlisted` after its last work request.
  std::array<std::uint64_t, max_steps> step_ends_{};
  std::size_t steps_posted_ = 0;
  /// Something has happened since `act_on_news` last began.
  bool has_news_ = true;
  /// Bytes have arrived since this end last wrote any.
  bool has_heard_from_peer_ = false;
  /// A long copy is running without the lock. Its thread does all else afterwards.
  bool copying_ = false;

  bool disconnecting_ = false;
  bool disconnected_in_order_ = false;
  /// A breach of the protocol, or why this end aborted.
  std::optional<Failure> failure_;
  /// Set once the connection is gone. Bytes may still be readable.
  error_code ended_;
  bool released_ = false;
};

}  // namespace asio_rdma::detail
