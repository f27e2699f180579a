#pragma once

#include <asio_rdma/detail/socket_options.hpp>
#include <asio_rdma/fallback_options.hpp>
#include <asio_rdma/statistics.hpp>
#include <memory>
#include <string>

#include "connection/established.hpp"
#include "socket/pending_transfers.hpp"
#include "socket/tcp_socket.hpp"

namespace asio_rdma::detail {

class MessageCarrier;

/// What a `Carrier` sees of its socket.
struct SocketView {
  IoObject& owner;
  const ConnectionInfo& info;
  PendingTransfers reads{owner};
  PendingTransfers writes{owner};
};

/// One protocol on one transport: it moves a connected socket's bytes. A part of a `SocketState`.
///
/// It requests a visit of the owner whenever something has happened, and holds `BackgroundWork`
/// while accepted bytes have not left.
class Carrier {
 public:
  virtual ~Carrier() = default;

  /// Serves the pending operations, and sends what is due. It follows every new operation and every
  /// call below, and is the owner's `on_visit`. It may let go of the lock for a long copy.
  virtual void advance() = 0;
  /// Called when the program begins a read or a write, in place of a full `advance`.
  virtual void on_new_read() { advance(); }
  virtual void on_new_write() { advance(); }
  /// The short way, for a write that no other comes before. If it gives true, the write has been
  /// posted whole, and the caller completes it.
  virtual bool write_directly(Transfer& /*operation*/) { return false; }
  /// Takes in what has arrived, without waiting.
  virtual void poll() = 0;

  /// All that the program has set so far.
  virtual void apply(const SocketOptions& options) = 0;
  /// Whether accepted bytes wait for a further `advance`, which a blocking write must not leave so.
  [[nodiscard]] virtual bool has_unposted_bytes() const noexcept { return false; }

  /// For the operations that it has taken.
  virtual void cancel(Cancellation /*which*/) {}
  virtual void shut_down(asio::socket_base::shutdown_type what) = 0;
  /// Begins the orderly end. It aborts the pending operations that it will not finish.
  virtual void close() = 0;
  /// Follows `close` unless `async_close` waits: every pending operation must complete now.
  virtual void abort_pending() {}
  /// Ends at once, and lets go of the device. What has arrived stays readable.
  virtual void abort(const Failure& failure) = 0;
  /// Comes before an `abort` that the program has not asked for, so that a transport which can
  /// deliver without this process does.
  virtual void leave_to_kernel(const Failure& /*failure*/) {}

  /// Whether the connection is gone and holds no resource.
  [[nodiscard]] virtual bool has_ended() const noexcept = 0;
  /// Once it has ended: whether all accepted bytes reached the peer.
  [[nodiscard]] virtual error_code outcome_of_close() const noexcept = 0;
  [[nodiscard]] virtual std::size_t undelivered_bytes() const noexcept = 0;
  /// Changes whenever bytes get closer to the peer.
  [[nodiscard]] virtual std::uint64_t progress() const noexcept = 0;
  /// Empty if nothing went wrong.
  [[nodiscard]] virtual std::string diagnostic() const = 0;
  [[nodiscard]] virtual Statistics statistics() const noexcept = 0;
  /// Bytes that a read would get at once. Only a `Stream` asks.
  [[nodiscard]] virtual std::size_t available() const noexcept { return 0; }
  /// Null for a `Stream`.
  virtual MessageCarrier* messages() noexcept { return nullptr; }
  /// Null on RDMA, and once it has ended.
  [[nodiscard]] virtual const TcpSocket* tcp_socket() const noexcept { return nullptr; }
  /// Ends the carrier, and leaves the connection alone. Only while there is a `tcp_socket()`.
  virtual TcpSocket release_tcp_socket() { return {}; }
};

/// What `StreamOptions` and `MessageOptions` have in common.
struct SocketSettings {
  /// The protocol then gives `connection` its queues.
  template <class Options>
  explicit SocketSettings(const Options& options) noexcept
      : connection{.read_depth = 1,  // Only for the empty READ that checks what has arrived.
                   .connect_timeout = options.connect_timeout,
                   .send_timeout = options.send_timeout,
                   .keepalive = options.keepalive,
                   .tuning = options.tuning,
                   .backlog = options.backlog},
        linger(options.linger),
        fallback(options.fallback) {
    // librdmacm counts on it: its notices can outnumber the receives that they are granted.
    connection.tuning.peer_rnr_retry_count = 7;
  }

  /// What one of the usual options reads as, until the program sets it.
  [[nodiscard]] int default_of(OptionName name) const noexcept;

  ConnectionOptions connection;
  std::size_t receive_buffer_size = 0;
  std::size_t send_buffer_size = 0;
  Clock::duration linger;
  FallbackOptions fallback;
};

/// What makes a socket a `Stream` or a `MessageSocket`, with its options.
class CarrierFactory : public UpperLayer {
 public:
  explicit CarrierFactory(const SocketSettings& settings) noexcept : settings_(settings) {}

  [[nodiscard]] const SocketSettings& settings() const noexcept { return settings_; }
  /// `established.memory` is what this factory's `prepare` made.
  [[nodiscard]] virtual std::unique_ptr<Carrier> start(SocketView& socket,
                                                       Established established) const = 0;
  /// `tcp` is connected and tuned.
  [[nodiscard]] virtual std::unique_ptr<Carrier> start_on_tcp(SocketView& socket,
                                                              TcpSocket tcp) const = 0;

 protected:
  SocketSettings settings_;
};

}  // namespace asio_rdma::detail
