#pragma once

#include "connection/reliable_connection.hpp"
#include "message/message_carrier.hpp"
#include "message/send_chain.hpp"
#include "socket/stall_watch.hpp"

namespace asio_rdma::detail {

/// A `MessageSocket` on RDMA: it runs the message machine on a `ReliableConnection`.
class RdmaMessages final : public Carrier,
                           public MessageCarrier,
                           private ReliableConnection::User,
                           private messages::Link {
 public:
  RdmaMessages(SocketQueues& socket, Established established, const MessageOptions& options);

  void advance() override;
  void on_new_read() override {
    if (protocol_.has_news_for_receives()) advance();
  }
  void poll() override { connection_.poll(); }
  void cancel(Cancellation which) override { protocol_.cancel(which); }
  void shut_down(asio::socket_base::shutdown_type what) override;
  void close() override;
  void abort_pending() override;
  void abort(const Failure& failure) override;
  MessageCarrier* messages() noexcept override { return this; }
  bool skip() noexcept override { return protocol_.skip(); }

  [[nodiscard]] bool has_ended() const noexcept override { return released_; }
  [[nodiscard]] error_code outcome_of_close() const noexcept override;
  [[nodiscard]] std::size_t undelivered_bytes() const noexcept override;
  [[nodiscard]] std::uint64_t progress() const noexcept override { return retired(); }
  [[nodiscard]] std::string diagnostic() const override;
  [[nodiscard]] Statistics statistics() const noexcept override;
  [[nodiscard]] std::shared_ptr<Domain> domain() const noexcept override {
    return connection_.domain();
  }

 private:
  class Lender;

  RdmaMessages(SocketQueues& socket, Established& established, Role role,
               const MessageOptions& options);

  void on_receive(const ibv_wc& completion) override;
  void on_sends_retired() override { socket_.owner.request_visit(); }
  void on_end(const Ending& ending) override;

  std::byte* send(std::size_t size) noexcept override { return chain_.add(size, nullptr, nullptr); }
  std::byte* write(std::size_t size, const messages::Target& target) noexcept override {
    return chain_.add(size, &target, nullptr);
  }
  std::byte* send(std::size_t size, const messages::InPlace& tail) noexcept override {
    return chain_.add(size, nullptr, &tail);
  }
  bool write(const messages::InPlace& source, const messages::Target& target) noexcept override {
    return chain_.add(0, &target, &source) != nullptr;
  }
  [[nodiscard]] std::uint64_t queued() const noexcept override {
    return connection_.sends().enlisted();
  }
  [[nodiscard]] std::uint64_t retired() const noexcept override {
    return connection_.sends().retired();
  }
  void repost(std::uint32_t buffer) noexcept override;
  Message lend(std::uint32_t buffer, asio::mutable_buffer bytes) noexcept override;
  std::optional<std::uint32_t> find_key(asio::const_buffer bytes,
                                        messages::Use use) noexcept override;
  bool has_adopted(std::span<const asio::mutable_buffer> segments) noexcept override;
  std::shared_ptr<const messages::Pin> pin(asio::mutable_buffer bytes,
                                           messages::Use use) noexcept override;
  void complete(Transfer& operation) noexcept override {
    (operation.kind == OperationKind::write ? socket_.writes : socket_.reads).complete(operation);
  }

  void post_frames();
  void watch_for_stall();
  void check_for_stall();
  void handle_end();
  [[nodiscard]] bool ended_in_order() const noexcept;

  SocketQueues& socket_;
  /// Before the connection, which must end first.
  std::unique_ptr<MessageMemory> memory_;
  ReliableConnection connection_;
  /// Unread messages lie in it after the connection has ended.
  std::shared_ptr<ReceivePool> receives_;
  std::shared_ptr<Lender> lender_;
  SendChain chain_;
  RegionFinder regions_;
  messages::Protocol protocol_;
  BackgroundWork sending_;
  /// CREDIT has waited once for the handlers, whose frames might have made it needless.
  bool has_put_off_credit_ = false;

  Clock::duration send_timeout_;
  StallWatch send_watch_;
  StallWatch receive_watch_;
  Deadline stall_deadline_;

  bool closing_ = false;
  /// `close()` waits for the posted frames to arrive, and posts no more.
  bool is_cutting_off_ = false;
  bool disconnecting_ = false;
  bool disconnected_in_order_ = false;
  /// A breach of the protocol, a stall, or why this end aborted.
  std::optional<Failure> failure_;
  /// Set once the connection is gone. Messages may still be unread.
  error_code ended_;
  bool released_ = false;
};

}  // namespace asio_rdma::detail
