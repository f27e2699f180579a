#pragma once

#include <asio_rdma/connection_limits.hpp>
#include <asio_rdma/detail/initiate.hpp>
#include <asio_rdma/device.hpp>
#include <asio_rdma/endpoint.hpp>
#include <asio_rdma/message.hpp>
#include <asio_rdma/post_options.hpp>
#include <asio_rdma/private_data.hpp>
#include <asio_rdma/remote_buffer.hpp>
#include <asio_rdma/statistics.hpp>
#include <memory>
#include <optional>
#include <string>

struct ibv_qp;
struct rdma_cm_id;

namespace asio_rdma {

namespace detail {
class ConnectionState;
}

/// A reliable connection: messages in both directions, and access to the peer's memory.
///
/// Any number of operations may be outstanding. Sends, writes, reads and atomics are posted, and
/// complete, in the order begun. Their buffers may be any memory; those in a `MemoryRegion` of
/// `domain()`, or in a `Message`, move without a copy.
///
/// @par Errors
/// A transfer gives `connection_reset` after the peer has left, and `shut_down` after
/// `async_disconnect`. A failure of the connection, such as `timed_out` or
/// `error::peer_unreachable`, goes to every pending and later operation. After `close()` they give
/// `bad_descriptor`. A transfer that the library refuses, as with `error::out_of_bounds`,
/// `error::not_registered` or `error::locked_memory_limit`, leaves the connection usable.
/// @par Cancellation
/// Never ends the connection. A wait, a receive, or an operation that is not yet posted completes
/// with `operation_aborted` and had no effect. A posted one runs to its end.
/// @par Threads
/// As for `tcp::socket`: distinct objects are safe, and one object needs a strand.
class Connection {
 public:
  using executor_type = asio::any_io_executor;

  /// For queries only. Null where the connection has no such object, or has it no longer.
  struct NativeHandle {
    rdma_cm_id* id = nullptr;
    ibv_qp* queue_pair = nullptr;
  };
  using native_handle_type = NativeHandle;

  /// A closed connection, to be assigned to. Its operations give `bad_descriptor`.
  Connection() noexcept = default;

  /// The same, on an executor or a context.
  template <detail::ExecutorOrContext Executor>
  explicit Connection(Executor&& executor)  // NOLINT(bugprone-forwarding-reference-overload)
      : io_(detail::executor_of(executor)) {}

  /// `other` is left closed, with its executor.
  Connection(Connection&& other) noexcept = default;

  /// Closes this connection first.
  Connection& operator=(Connection&& other) noexcept;

  /// Calls `close()`.
  ~Connection() { close(); }

  /// Sends `buffers` as one message, which must fit the peer's `receive_buffer_size`. `options` can
  /// add immediate data or a fence.
  ///
  /// On InfiniBand and RoCE success means that the peer's adapter has the message; on iWARP perhaps
  /// only that the local one does.
  /// @par Completion
  /// `void(error_code, std::size_t)`. The bytes must stay valid and unchanged until then.
  /// `message_size` above `limits().max_message_size`. A message that the peer cannot take ends the
  /// connection, with `error::message_too_large` where the transport tells.
  /// @par Cancellation
  /// Total until it is posted; then it runs to its end, which `send_timeout` bounds.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_send(const Buffers& buffers, PostOptions options, Token&& token = {}) {
    return transfer(Kind::send, buffers, {}, options, std::forward<Token>(token));
  }

  /// The same, with the default `PostOptions`.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_send(const Buffers& buffers, Token&& token = {}) {
    return transfer(Kind::send, buffers, {}, {}, std::forward<Token>(token));
  }

  /// Copies the next message into `buffers`, and drops its immediate data.
  ///
  /// @par Completion
  /// `void(error_code, std::size_t)`. `buffers` must stay valid until then. `message_size` if they
  /// are too small; the message then stays queued. `eof` after the last message of a peer that has
  /// left. `operation_not_supported` if `receive_depth` is 0.
  /// @par Cancellation
  /// Total: no message is lost.
  template <detail::MutableBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_receive(const Buffers& buffers, Token&& token = {}) {
    return detail::initiate<detail::Transfer, std::size_t>(
        io_, std::forward<Token>(token),
        [this](detail::Transfer& operation) {
          operation.kind = Kind::receive_copy;
          start_receive(operation);
        },
        buffers);
  }

  /// Receives the next message without a copy.
  ///
  /// @par Completion
  /// `void(error_code, Message)`. `eof` after the last message of a peer that has left.
  /// `operation_not_supported` if `receive_depth` is 0.
  /// @par Cancellation
  /// Total: no message is lost.
  template <detail::TokenFor<Message> Token = asio::deferred_t>
  auto async_receive_message(Token&& token = {}) {
    return detail::initiate<detail::OperationWith<Message>, Message>(
        io_, std::forward<Token>(token), [this](detail::Operation& operation) {
          operation.kind = Kind::receive_message;
          start_receive(operation);
        });
  }

  /// The next message, if one has arrived and no receive is pending for it. Never waits, and needs
  /// no running context.
  std::optional<Message> try_receive_message();

  /// Writes `buffers` to the start of `remote`, without involving the peer's processor.
  ///
  /// With immediate data in `options` the peer also gets a `Message`, once all the bytes are in
  /// place. Success means as much as for `async_send`.
  /// @par Completion
  /// `void(error_code, std::size_t)`. The bytes must stay valid and unchanged until then.
  /// `error::out_of_bounds` if `remote` is smaller. A key or a range that the peer refuses ends the
  /// connection, with `error::remote_access` where the transport tells.
  /// @par Cancellation
  /// Total until it is posted; then it runs to its end.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_write(const Buffers& buffers, RemoteBuffer remote, PostOptions options,
                   Token&& token = {}) {
    return transfer(Kind::write, buffers, remote, options, std::forward<Token>(token));
  }

  /// The same, with the default `PostOptions`.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_write(const Buffers& buffers, RemoteBuffer remote, Token&& token = {}) {
    return transfer(Kind::write, buffers, remote, {}, std::forward<Token>(token));
  }

  /// Fills `buffers` from the start of `remote`, without involving the peer's processor.
  ///
  /// The result is no snapshot: the peer may be writing meanwhile.
  /// @par Completion
  /// `void(error_code, std::size_t)`. `buffers` must stay valid until then. The errors of
  /// `async_write`, and `operation_not_supported` if `limits().read_depth` is 0.
  /// @par Cancellation
  /// Total until it is posted; then it runs to its end.
  template <detail::MutableBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_read(const Buffers& buffers, RemoteBuffer remote, Token&& token = {}) {
    return transfer(Kind::read, buffers, remote, {}, std::forward<Token>(token));
  }

  /// Adds `value` to the 64-bit word at the start of `remote`, which must be aligned to 8.
  ///
  /// @par Completion
  /// `void(error_code, std::uint64_t)`, with the word as it was before. The errors of `async_read`,
  /// `error::misaligned_atomic`, and `operation_not_supported` on a device without atomics.
  /// @par Cancellation
  /// Total until it is posted; then it runs to its end.
  template <detail::TokenFor<std::uint64_t> Token = asio::deferred_t>
  auto async_fetch_add(RemoteBuffer remote, std::uint64_t value, Token&& token = {}) {
    return atomic(Kind::fetch_add, remote, value, 0, std::forward<Token>(token));
  }

  /// Sets the 64-bit word at the start of `remote` to `desired` if it equals `expected`.
  ///
  /// @par Completion
  /// `void(error_code, std::uint64_t)`, with the word as it was before. The errors are those of
  /// `async_fetch_add`.
  /// @par Cancellation
  /// Total until it is posted; then it runs to its end.
  template <detail::TokenFor<std::uint64_t> Token = asio::deferred_t>
  auto async_compare_swap(RemoteBuffer remote, std::uint64_t expected, std::uint64_t desired,
                          Token&& token = {}) {
    return atomic(Kind::compare_swap, remote, expected, desired, std::forward<Token>(token));
  }

  /// Ends the connection once all that was begun has reached the peer's adapter.
  ///
  /// It does not wait for the peer's program. Transfers begun meanwhile give `shut_down` at once.
  /// Messages that had arrived can still be received.
  /// @par Completion
  /// `void(error_code)`. Success proves that arrival, also if the peer left first. Otherwise
  /// `connection_reset` if a transfer was cut off, or on iWARP `error::delivery_unknown`.
  /// @par Cancellation
  /// Total: the connection stays usable.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_disconnect(Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        io_, std::forward<Token>(token),
        [this](detail::Operation& operation) { start_disconnect(operation); });
  }

  /// Waits for the connection to end, as a server that only exposes memory does.
  ///
  /// @par Completion
  /// `void(error_code)`: success if either end disconnected, otherwise the failure that ended it.
  /// @par Cancellation
  /// Total.
  template <detail::TokenFor<> Token = asio::deferred_t>
  auto async_wait_disconnect(Token&& token = {}) {
    return detail::initiate<detail::Operation>(
        io_, std::forward<Token>(token),
        [this](detail::Operation& operation) { start_wait_disconnect(operation); });
  }

  /// Aborts: pending operations complete with `operation_aborted`, and unread messages are dropped.
  /// When it returns, neither the adapter nor this peer touches the caller's memory.
  void close() noexcept;

  /// Cancels every operation that can be cancelled.
  void cancel() noexcept;

  /// Whether the connection is up, or the peer's last messages are still unread.
  [[nodiscard]] bool is_open() const noexcept;

  [[nodiscard]] executor_type get_executor() const noexcept { return io_.executor; }

  // These keep their values after the connection has ended.
  [[nodiscard]] Endpoint local_endpoint() const noexcept;
  [[nodiscard]] Endpoint remote_endpoint() const noexcept;
  [[nodiscard]] Device device() const noexcept;
  [[nodiscard]] ConnectionLimits limits() const noexcept;
  [[nodiscard]] Statistics statistics() const noexcept;

  /// What the peer sent with its request, its acceptance or its rejection.
  [[nodiscard]] const PrivateData& peer_private_data() const noexcept;

  /// Where to register memory for this connection. Empty after `close()` or the device's removal.
  [[nodiscard]] ProtectionDomain domain() const noexcept;

  /// Why the connection ended or was never made, with the figures; failing that, why its latest
  /// operation was refused. Empty if nothing went wrong. For people: the wording may change.
  [[nodiscard]] std::string diagnostic() const;

  [[nodiscard]] NativeHandle native_handle() const noexcept;

 private:
  friend detail::Internals;
  using Kind = detail::OperationKind;

  template <class Buffers, class Token>
  auto transfer(Kind kind, const Buffers& buffers, const RemoteBuffer& remote,
                const PostOptions& options, Token&& token) {
    return detail::initiate<detail::Transfer, std::size_t>(
        io_, std::forward<Token>(token),
        [this, kind, remote, options](detail::Transfer& operation) {
          operation.kind = kind;
          operation.remote = remote;
          operation.options = options;
          start_transfer(operation);
        },
        buffers);
  }

  template <class Token>
  auto atomic(Kind kind, RemoteBuffer remote, std::uint64_t operand, std::uint64_t swap,
              Token&& token) {
    return detail::initiate<detail::AtomicTransfer, std::uint64_t>(
        io_, std::forward<Token>(token),
        [this, kind, remote, operand, swap](detail::AtomicTransfer& operation) {
          operation.kind = kind;
          operation.size = sizeof(std::uint64_t);
          operation.remote = remote;
          operation.operand = operand;
          operation.swap = swap;
          start_transfer(operation);
        });
  }

  void start_transfer(detail::Transfer& operation);
  void start_receive(detail::Operation& operation);
  void start_disconnect(detail::Operation& operation);
  void start_wait_disconnect(detail::Operation& operation);

  detail::IoExecutor io_;
  std::shared_ptr<detail::ConnectionState> state_;
};

}  // namespace asio_rdma
