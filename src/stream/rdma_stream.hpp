#pragma once

#include <array>
#include <asio_rdma/stream_options.hpp>

#include "socket/rdma_carrier.hpp"
#include "stream/protocol.hpp"
#include "stream/stream_memory.hpp"

namespace asio_rdma::detail {

/// A `Stream` on RDMA: it runs the rsocket machine on a `ReliableConnection`.
class RdmaStream final : public RdmaCarrier {
 public:
  RdmaStream(SocketView& socket, Established established, const StreamOptions& options);

  void advance() override;
  void on_new_read() override;
  bool write_directly(Transfer& operation) override;
  void shut_down(asio::socket_base::shutdown_type what) override;
  void close() override;

  [[nodiscard]] error_code outcome_of_close() const noexcept override;
  [[nodiscard]] std::size_t undelivered_bytes() const noexcept override {
    return protocol_.undelivered();
  }
  [[nodiscard]] Statistics statistics() const noexcept override;
  [[nodiscard]] std::size_t available() const noexcept override {
    return protocol_.inbound().unread();
  }
  [[nodiscard]] bool has_unposted_bytes() const noexcept override {
    return protocol_.is_pushing() && !ended_ && !protocol_.peer_has_left();
  }

 private:
  static constexpr std::size_t max_steps = rsocket::Protocol::max_steps_in_flight;

  void on_receive(const ibv_wc& completion) override;
  [[nodiscard]] Goodbye peers_goodbye() const noexcept override;
  [[nodiscard]] OptionalBuffer::Flow inflow() const noexcept override {
    return {protocol_.inbound().arrived(), protocol_.inbound().pauses(), statistics_.bytes_sent};
  }
  [[nodiscard]] OptionalBuffer::Flow outflow() const noexcept override {
    return {statistics_.bytes_sent, whole_writes_, protocol_.inbound().arrived()};
  }
  void set_receive_buffer_size(std::size_t most) noexcept override;
  void set_send_buffer_size(std::size_t most) noexcept override;

  [[nodiscard]] StreamMemory& memory() const noexcept {
    return static_cast<StreamMemory&>(*memory_);
  }
  /// A step is at most two work requests.
  [[nodiscard]] bool can_post_step() const noexcept {
    return !sends_.has_stopped() && sends_.free_slots() >= 2;
  }
  [[nodiscard]] bool can_answer_unsignalled(std::size_t size) const noexcept;
  void serve_reads();
  bool read_directly(Transfer& operation) noexcept;
  void peek(Transfer& operation) noexcept;
  void serve_writes();
  void tend_buffers();
  template <class Copy>
  void copy(std::size_t size, Copy copy);
  void send_steps();
  void hold(const rsocket::Step& step);
  ibv_send_wr& draft(std::span<const std::byte> bytes, std::uint32_t key) noexcept;

  rsocket::Protocol protocol_;
  Statistics statistics_;
  std::size_t receive_capacity_ = 0;
  /// Of the send buffer that is in use.
  std::uint32_t send_key_;
  std::uint64_t whole_writes_ = 0;
  std::uint64_t full_send_buffers_ = 0;
  /// The first write that waits has been counted as a stall.
  bool is_stalled_ = false;

  /// A ring: for each step in flight, `SendQueue::enlisted` after its last work request.
  std::array<std::uint64_t, max_steps> step_ends_{};
  std::size_t steps_posted_ = 0;
  /// Bytes have arrived since this end last wrote any.
  bool has_heard_from_peer_ = false;
  /// A long copy is running without the lock, and whether another thread's `advance` met it.
  bool is_copying_ = false;
  bool has_missed_advance_ = false;
};

}  // namespace asio_rdma::detail
