#pragma once

#include "message/frame_buffers.hpp"
#include "message/message_carrier.hpp"
#include "message/message_memory.hpp"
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
  bool write_directly(Transfer& send) override;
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
  void on_receive(const ibv_wc& completion) override;
  [[nodiscard]] Goodbye peers_goodbye() const noexcept override;
  void let_go() noexcept override;
  [[nodiscard]] OptionalBuffer::Flow inflow() const noexcept override {
    return {bytes_arrived_, protocol_.arrivals(), protocol_.statistics().messages_sent};
  }
  [[nodiscard]] OptionalBuffer::Flow outflow() const noexcept override {
    return {frames_.bytes_through_rings(), protocol_.statistics().messages_sent,
            protocol_.arrivals()};
  }
  void set_receive_buffer_size(std::size_t most) noexcept override;
  void set_send_buffer_size(std::size_t most) noexcept override;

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
  void release(std::uint32_t buffer) noexcept override { receives_->release(buffer); }
  void post_released() noexcept override { receives_->post_released(); }
  void switch_receives(const messages::ReceiveSet& next) noexcept override {
    receives_->switch_to(buffers_with(next.first_buffer));
  }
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
  [[nodiscard]] const ReceiveBuffers& buffers_with(std::uint32_t index) const noexcept {
    return index < messages::small_receives.count ? small_receives_ : large_receives_;
  }
  void tend_receives();
  void tend_send_ring();
  void post_frames();
  void watch_for_stall();
  void check_for_stall();

  /// Unread messages release their buffers to it after the connection has ended, too.
  std::shared_ptr<ReceivePool> receives_;
  ReceiveBuffers small_receives_;
  ReceiveBuffers large_receives_;
  std::uint64_t bytes_arrived_ = 0;
  std::size_t pinned_for_messages_ = 0;
  std::uint64_t registrations_ = 0;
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
