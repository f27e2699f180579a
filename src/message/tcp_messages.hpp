#pragma once

#include <asio_rdma/message_options.hpp>

#include "message/heap_message.hpp"
#include "message/message_carrier.hpp"
#include "message/tcp_reader.hpp"
#include "socket/stall_detector.hpp"
#include "socket/tcp_carrier.hpp"

namespace asio_rdma::detail {

/// A `MessageSocket` on TCP: the hello, each message behind its size, and the two marks.
class TcpMessages final : public TcpCarrier, public MessageCarrier {
 public:
  TcpMessages(SocketView& socket, TcpSocket tcp, const MessageOptions& options);

  void advance() override;
  void on_new_read() override { on_new_write(); }
  void on_new_write() override {
    last_use_ = {};
    advance();
  }
  void shut_down(asio::socket_base::shutdown_type what) override;
  void close() override;
  void abort_pending() override;
  void abort(const Failure& failure) override;
  MessageCarrier* messages() noexcept override { return this; }
  bool skip() noexcept override;

  [[nodiscard]] error_code outcome_of_close() const noexcept override;
  [[nodiscard]] std::size_t undelivered_bytes() const noexcept override;
  [[nodiscard]] std::string diagnostic() const override;
  [[nodiscard]] Statistics statistics() const noexcept override;
  [[nodiscard]] std::shared_ptr<Domain> domain() const noexcept override { return nullptr; }

 private:
  // Each `*_some` makes one step, and tells whether another could follow at once.
  bool send_some();
  bool send_some_control();
  bool prepare_marks();
  bool send_some_of(Transfer& operation);
  bool receive_some();
  bool read_ahead();
  bool serve(Transfer& operation);
  bool receive_some_of(Transfer& operation);
  bool drop_some();

  [[nodiscard]] error_code obstacle_to(Transfer& receive, std::size_t size) noexcept;
  [[nodiscard]] bool awaits_hello() const noexcept;
  [[nodiscard]] bool has_marks_due() const noexcept;
  [[nodiscard]] bool reads_unasked() noexcept;
  void parse();
  void fail_sends(error_code error);
  void end_sends(error_code error);
  void end_receives(error_code error);
  void note_end_of_input();
  void watch_the_peer();
  void check_the_peer();

  MessageOptions options_;
  Statistics statistics_;

  /// The hello, and later the marks. `control_` is what is still to be sent of it.
  std::array<std::byte, messages::Hello::wire_size> control_bytes_;
  asio::const_buffer control_;
  /// The send of which a part has gone.
  Transfer* sending_ = nullptr;
  enum class Sends { go_on, are_finishing, have_ended } sends_ = Sends::go_on;
  bool closing_ = false;
  bool has_lost_sends_ = false;
  /// No mark can follow a message that was cut off.
  bool can_send_marks_ = true;
  enum class Stop { not_due, due, told } stop_ = Stop::not_due;
  /// Renewed by each operation, so that it tells a forked child whether the socket is its own.
  ForkMark last_use_;

  messages::TcpReader reader_;
  messages::MessageBlocks blocks_;
  /// The receive that holds a part of the message.
  Transfer* receiving_ = nullptr;
  std::uint64_t skipped_ = 0;
  /// The first message: whether a handler was told its size, and whether `skip` has dropped it.
  enum class Front { unseen, shown, skipped } front_ = Front::unseen;
  /// What receives get once this end takes no more messages.
  error_code receives_ended_;
  bool lacks_end_mark_ = false;

  Clock::time_point hello_expiry_;
  StallDetector stall_detector_;
  Deadline peer_check_;
  bool peer_check_is_due_ = false;
};

}  // namespace asio_rdma::detail
