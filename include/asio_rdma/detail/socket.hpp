#pragma once

#include <asio_rdma/detail/destination.hpp>
#include <asio_rdma/detail/initiate.hpp>
#include <asio_rdma/detail/socket_options.hpp>
#include <asio_rdma/device.hpp>
#include <asio_rdma/statistics.hpp>
#include <boost/asio/socket_base.hpp>
#include <chrono>
#include <memory>
#include <string>

namespace asio_rdma::detail {

class AcceptorState;
class DualAcceptor;
class SocketProtocol;
class SocketState;

/// All of a `Stream` or a `MessageSocket` but its options and its kind of transfer. The public
/// classes document the members.
class Socket {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  Socket() noexcept = default;
  explicit Socket(const asio::any_io_executor& executor) noexcept
      : io_(executor), has_context_(true) {}
  Socket(Socket&& other) noexcept = default;
  Socket& operator=(Socket&& other) noexcept;
  ~Socket() { close(); }

  [[nodiscard]] const IoExecutor& io() const noexcept { return io_; }
  /// Null before the first connect or accept.
  [[nodiscard]] const std::shared_ptr<SocketState>& state() const noexcept { return state_; }
  void set_source_address(const asio::ip::address& address) noexcept { source_ = address; }

  using MakeProtocol = std::function<std::shared_ptr<const SocketProtocol>()>;
  /// `chosen` gets the one of the server's addresses that was reached.
  void start_connect(Operation& operation, const Destination& server, const MakeProtocol& protocol,
                     Endpoint* chosen = nullptr);
  /// The same for a sequence of endpoints. It closes the socket first.
  void start_connect_to_any(OperationWith<Endpoint>& operation, const Destination& server,
                            const MakeProtocol& protocol);
  void start_read(Transfer& operation);
  void start_write(Transfer& operation);
  void start_close(Operation& operation);
  /// Completes with success, in order with the other handlers.
  void complete_at_once(Operation& operation);

  void shutdown(asio::socket_base::shutdown_type what);
  void shutdown(asio::socket_base::shutdown_type what, error_code& error);
  void close() noexcept;
  void abort() noexcept;
  void cancel() noexcept;
  void expires_after(TimePoint::duration time) noexcept;
  void expires_at(TimePoint time) noexcept;
  void forget_expiry() noexcept { expiry_ = read_expiry_ = write_expiry_ = TimePoint::max(); }

  error_code set_option(OptionName name, asio::const_buffer value);
  /// Shrinks `value` to the option's size. A usual option that nobody has set is `unset`.
  error_code get_option(OptionName name, asio::mutable_buffer& value, int unset) const noexcept;

  [[nodiscard]] bool is_open() const noexcept;
  [[nodiscard]] bool uses_rdma() const noexcept;
  [[nodiscard]] error_code fallback_reason() const noexcept;
  [[nodiscard]] std::size_t available(error_code& error) const noexcept;
  [[nodiscard]] Endpoint local_endpoint(error_code& error) const noexcept;
  [[nodiscard]] Endpoint remote_endpoint(error_code& error) const noexcept;
  [[nodiscard]] Device device() const noexcept;
  [[nodiscard]] Statistics statistics() const noexcept;
  [[nodiscard]] std::string diagnostic() const;

 private:
  friend class SocketAcceptor;

  void renew_expiry(TimePoint& of_direction) noexcept;

  IoExecutor io_;
  bool has_context_ = false;
  asio::ip::address source_;
  /// The time that was set last, and the one that each direction uses.
  TimePoint expiry_ = TimePoint::max();
  TimePoint read_expiry_ = TimePoint::max();
  TimePoint write_expiry_ = TimePoint::max();
  SocketOptions options_;
  std::shared_ptr<SocketState> state_;
};

/// The same of a `StreamAcceptor` or a `MessageAcceptor`.
class SocketAcceptor {
 public:
  explicit SocketAcceptor(const asio::any_io_executor& executor) noexcept : io_(executor) {}
  SocketAcceptor(SocketAcceptor&& other) noexcept = default;
  SocketAcceptor& operator=(SocketAcceptor&& other) noexcept;
  ~SocketAcceptor() { close(); }

  [[nodiscard]] const IoExecutor& io() const noexcept { return io_; }

  void listen(const Endpoint& local, std::shared_ptr<const SocketProtocol> protocol);
  /// `peer` must outlive the operation. If it has no executor, it gets this one's.
  void start_accept(Operation& operation, Socket& peer, Endpoint* remote = nullptr);

  void cancel() noexcept;
  void close() noexcept;
  [[nodiscard]] bool is_open() const noexcept;
  [[nodiscard]] Endpoint local_endpoint(error_code& error) const noexcept;
  [[nodiscard]] error_code rdma_status() const noexcept;

 private:
  IoExecutor io_;
  std::shared_ptr<const SocketProtocol> protocol_;
  /// At most one is set: the first for `rdma_only`.
  std::shared_ptr<AcceptorState> state_;
  std::shared_ptr<DualAcceptor> dual_;
};

}  // namespace asio_rdma::detail
