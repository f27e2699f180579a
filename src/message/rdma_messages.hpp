#pragma once

#include "message/frame_buffers.hpp"
#include "message/message_carrier.hpp"
#include "socket/rdma_carrier.hpp"
#include "socket/stall_detector.hpp"

namespace asio_rdma::detail {

/// A `MessageSocket` on RDMA: it runs the message machine on a `ReliableConnection`.
class RdmaMessages final : public RdmaCarrier, public MessageCarrier, private messages::Link {
 public:
  RdmaMessages(SocketView& socket, Established established, const MessageOptions& options);

  void advance() override;
  void on_new_read() override {
    if (protocol_.can_serve_receive()) advance();
  }
  void cancel(Cancellation which) override { protocol_.cancel(which); }
  void shut_down(asio::socket_base::shutdown_type what) override;
  void close() override;
  void abort_pending() override;
  MessageCarrier* messages() noexcept override { return this; }
  bool skip() noexcept override { return protocol_.skip(); }

  [[nodiscard]] error_code outcome_of_close() const noexcept override;
  [[nodiscard]] std::size_t undelivered_bytes() const noexcept override;
  [[nodiscard]] Statistics statistics() const noexcept override;
  [[nodiscard]] std::shared_ptr<Domain> domain() const noexcept override {
    return connection_.domain();
  }

 private:
  class Lender;

  void on_receive(const ibv_wc& completion) override;
  [[nodiscard]] Goodbye peers_goodbye() const noexcept override;
  void let_go() noexcept override;

  std::byte* send(std::size_t size) noexcept override {
    return frames_.add(size, nullptr, nullptr);
  }
  std::byte* write(std::size_t size, const messages::Target& target) noexcept override {
    return frames_.add(size, &target, nullptr);
  }
  std::byte* send(std::size_t size, const messages::InPlace& tail) noexcept override {
    return frames_.add(size, nullptr, &tail);
  }
  bool write(const messages::InPlace& source, const messages::Target& target) noexcept override {
    return frames_.add(0, &target, &source) != nullptr;
  }
  [[nodiscard]] std::uint64_t queued() const noexcept override { return sends_.enlisted(); }
  [[nodiscard]] std::uint64_t retired() const noexcept override { return sends_.retired(); }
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

  [[nodiscard]] MessageMemory& memory() const noexcept {
    return static_cast<MessageMemory&>(*memory_);
  }
  void post_frames();
  void watch_for_stall();
  void check_for_stall();

  /// Unread messages lie in it after the connection has ended.
  std::shared_ptr<ReceivePool> receives_;
  std::shared_ptr<Lender> lender_;
  FrameBuffers frames_;
  RegionFinder regions_;
  messages::Protocol protocol_;
  /// CREDIT has waited once for the handlers, whose frames might have made it needless.
  bool has_put_off_credit_ = false;

  Clock::duration send_timeout_;
  StallDetector send_stall_;
  StallDetector receive_stall_;
  Deadline stall_deadline_;

  bool closing_ = false;
  /// `close()` waits for the posted frames to arrive, and posts no more.
  bool is_cutting_off_ = false;
};

}  // namespace asio_rdma::detail
