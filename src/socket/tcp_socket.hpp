#pragma once

#include <asio_rdma/connection_options.hpp>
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

  static TcpSocket bound_to(const Endpoint& local);
  /// The outcome is `take_error()`, once the socket is writable.
  static TcpSocket connecting_to(const Endpoint& server, const asio::ip::address& source);

  TcpSocket() noexcept = default;
  explicit TcpSocket(UniqueDescriptor descriptor) noexcept : descriptor_(std::move(descriptor)) {}

  explicit operator bool() const noexcept { return static_cast<bool>(descriptor_); }
  [[nodiscard]] int descriptor() const noexcept { return descriptor_.get(); }
  [[nodiscard]] UniqueDescriptor release() noexcept { return std::move(descriptor_); }
  [[nodiscard]] const ForkMark& fork_mark() const noexcept { return fork_mark_; }

  void listen() const;
  /// Empty if no client waits.
  [[nodiscard]] TcpSocket accept(Endpoint& client) const;

  /// Switches Nagle's algorithm off, and maps `keepalive` and `send_timeout` to TCP's keepalive.
  void tune(const ConnectionOptions& options) const noexcept;
  error_code set_option(int level, int name, asio::const_buffer value) const noexcept;
  /// Shrinks `value` to the option's size.
  error_code get_option(int level, int name, asio::mutable_buffer& value) const noexcept;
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
  explicit TcpSocket(const asio::ip::tcp& protocol);

  void set_number(int level, int name, int value) const noexcept;

  UniqueDescriptor descriptor_;
  ForkMark fork_mark_;
};

}  // namespace asio_rdma::detail
