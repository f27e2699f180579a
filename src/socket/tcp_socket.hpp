#pragma once

#include <asio_rdma/connection_options.hpp>
#include <asio_rdma/detail/socket_options.hpp>
#include <asio_rdma/endpoint.hpp>
#include <asio_rdma/error.hpp>
#include <utility>

#include "engine/fork_mark.hpp"
#include "engine/unique_descriptor.hpp"

namespace asio_rdma::detail {

/// Owns a non-blocking TCP socket. Unlike Asio's it belongs to no context, so an accept can give it
/// to any. Calls without an `error_code` throw a `Failure`.
class TcpSocket {
 public:
  /// What the kernel knows of the bytes that the peer has not acknowledged.
  struct Silence {
    /// A retransmission or a window probe has had no answer.
    bool is_unanswered = false;
    std::chrono::milliseconds since_last_acknowledgement{};
  };

  /// For a descriptor of the program's. After a failure that is still the program's.
  static TcpSocket adopt(int descriptor);

  TcpSocket() noexcept = default;
  explicit TcpSocket(const asio::ip::tcp& protocol);
  explicit TcpSocket(UniqueDescriptor descriptor) noexcept : descriptor_(std::move(descriptor)) {}

  explicit operator bool() const noexcept { return static_cast<bool>(descriptor_); }
  [[nodiscard]] int descriptor() const noexcept { return descriptor_.get(); }
  [[nodiscard]] UniqueDescriptor release() noexcept { return std::move(descriptor_); }
  /// `release`, in blocking mode again.
  [[nodiscard]] int give_to_program() noexcept;
  [[nodiscard]] const ForkMark& fork_mark() const noexcept { return fork_mark_; }

  void bind(const Endpoint& local) const;
  /// The outcome is `take_error()`, once the socket is writable.
  void connect(const Endpoint& server) const;
  void listen(int backlog) const;
  /// Empty if no client waits.
  [[nodiscard]] TcpSocket accept(Endpoint& client) const;

  /// Switches Nagle's algorithm off, and maps `keepalive` and `send_timeout` to TCP's keepalive.
  void tune(const ConnectionOptions& options) const noexcept;
  error_code set_option(OptionName name, asio::const_buffer value) const noexcept;
  void set_number(int level, int name, int value) const noexcept;
  /// Those of them that are for the kernel.
  void set_options(const SocketOptions& options) const noexcept;
  /// Shrinks `value` to the option's size.
  error_code get_option(OptionName name, asio::mutable_buffer& value) const noexcept;
  /// Closes, and drops what has not been delivered.
  void reset() noexcept;

  [[nodiscard]] Endpoint local_endpoint() const noexcept;
  /// Empty once the connection has ended.
  [[nodiscard]] Endpoint remote_endpoint() const noexcept;
  [[nodiscard]] error_code take_error() const noexcept;
  // An end or an error counts too.
  [[nodiscard]] bool is_readable() const noexcept;
  [[nodiscard]] bool is_writable() const noexcept;
  [[nodiscard]] std::size_t unread_bytes() const noexcept;
  /// A FIN counts as one.
  [[nodiscard]] std::size_t unacknowledged_bytes() const noexcept;
  [[nodiscard]] Silence silence() const noexcept;

 private:
  UniqueDescriptor descriptor_;
  ForkMark fork_mark_;
};

}  // namespace asio_rdma::detail
