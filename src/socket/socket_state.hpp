#pragma once

#include <asio_rdma/detail/socket_options.hpp>
#include <memory>
#include <optional>

#include "socket/carrier.hpp"
#include "socket/opened_socket.hpp"
#include "socket/stall_detector.hpp"
#include "socket/transport_race.hpp"

namespace asio_rdma::detail {

/// What stands behind a socket from one open, connect or accept to the end of its lingering: its
/// phase, its pending operations and their expiry. A `Carrier` moves the bytes.
class SocketState final : public IoObject {
 public:
  SocketState(std::shared_ptr<Engine> engine, std::shared_ptr<const CarrierFactory> factory,
              SocketOptions options);

  /// For a `Stream` that is open without a connection, and stays so if its connect fails.
  void open(OpenedSocket opened);
  /// Null in any other phase.
  [[nodiscard]] OpenedSocket* opened() noexcept {
    return opened_ && phase_ <= Phase::connecting ? &*opened_ : nullptr;
  }
  /// Takes what a connect or an accept gave, and gives its error.
  error_code adopt(SetupResult result);

  // These take the lock. The kind of a read is any but `write`.
  void start_connect(Operation& operation, Destination server, Clock::time_point expiry,
                     Endpoint* chosen);
  void start_read(Transfer& operation);
  void start_write(Transfer& operation);
  void start_close(Operation& operation, Clock::time_point expiry);
  /// For an operation that has nothing to do in any phase.
  void complete_at_once(Operation& operation);

  /// For an operation that has no handler.
  void await(Operation& operation, bool may_block);

  /// Throws a `Failure` unless the socket uses TCP alone.
  int release_descriptor();
  error_code shut_down(asio::socket_base::shutdown_type what);
  void close();
  void abort(std::string reason = {});
  /// They apply now, and to the connection that is to come.
  void set_options(const SocketOptions& options);
  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override;
  void wind_up(const Failure& failure) override;

  [[nodiscard]] bool is_open() const noexcept { return phase_ <= Phase::open; }
  [[nodiscard]] bool is_connecting() const noexcept { return phase_ == Phase::connecting; }
  /// Needs no lock.
  [[nodiscard]] const CarrierFactory& factory() const noexcept { return *factory_; }
  [[nodiscard]] const SocketSettings& settings() const noexcept { return factory_->settings(); }
  /// Null unless it has connected.
  [[nodiscard]] Carrier* carrier() const noexcept { return carrier_.get(); }
  [[nodiscard]] const ConnectionInfo& info() const noexcept { return info_; }
  /// Null unless it is connected by TCP, or has been opened and may use TCP.
  [[nodiscard]] const TcpSocket* tcp_socket() const noexcept {
    if (carrier_) return carrier_->tcp_socket();
    return opened_ ? opened_->tcp_socket() : nullptr;
  }
  [[nodiscard]] bool uses_rdma() const noexcept { return carrier_ && !fallback_reason_; }
  [[nodiscard]] error_code fallback_reason() const noexcept { return fallback_reason_; }
  [[nodiscard]] std::string diagnostic() const;

  /// Each is true until the handler is called. A connect or a close counts as a write.
  [[nodiscard]] bool is_reading() const noexcept { return queues_.reads.is_busy(); }
  [[nodiscard]] bool is_writing() const noexcept {
    return queues_.writes.is_busy() || control_operation_ != nullptr;
  }

 private:
  enum class Phase {
    unconnected,
    connecting,
    open,       // As the program sees it. The connection may have ended.
    lingering,  // Closed by the program, and still delivering.
    closed,
  };

  void start_transfer(Transfer& operation, PendingTransfers& direction);
  void await_without_blocking(Operation& operation);
  void on_visit() override;
  bool waits_for_connect(Transfer& operation);
  void go_on_connecting();
  void end_connect(const Failure& failure);
  void start_carrier(SetupResult& result);
  void begin_closing();
  void end(const Failure& failure);
  void finish(error_code outcome);
  void complete_control(error_code outcome) noexcept;

  [[nodiscard]] bool has_expired(Clock::time_point expiry);
  void on_deadline();
  void expire(Clock::time_point now);
  void check_linger();

  std::shared_ptr<const CarrierFactory> factory_;
  Phase phase_ = Phase::connecting;
  ConnectionInfo info_;
  SocketView queues_{*this, info_};
  SocketOptions options_;
  std::optional<OpenedSocket> opened_;
  std::unique_ptr<TransportRace> connecting_;
  /// Where the connect wants to be told which of its addresses it reached. May be null.
  Endpoint* chosen_ = nullptr;
  error_code fallback_reason_;
  std::unique_ptr<Carrier> carrier_;

  /// The connect or the close, whichever the phase allows.
  Operation* control_operation_ = nullptr;
  Clock::time_point control_expiry_ = never;
  StallDetector linger_stall_;
  Clock::time_point next_linger_look_ = never;
  /// Not moved back when an operation completes: waking once for nothing is cheaper.
  Deadline deadline_;
  bool deadline_is_due_ = false;
  /// Small sends in a row that were given up part of the way.
  unsigned abandoned_sends_ = 0;
  BackgroundWork lingering_;
  /// Of a failed connect, of an expiry, or the program's reason to abort.
  std::string diagnostic_;
};

}  // namespace asio_rdma::detail
