#pragma once

#include <asio_rdma/datagram.hpp>
#include <asio_rdma/detail/initiate.hpp>
#include <chrono>
#include <memory>
#include <string>

namespace asio_rdma {

namespace detail {
class DatagramState;
}

/// The settings of a `DatagramSocket`.
struct DatagramOptions {
  /// Sends that the adapter holds at once. Further ones wait their turn.
  std::size_t send_depth = 64;
  /// Receive buffers of 4 KiB. A datagram that finds none free is dropped.
  std::size_t receive_depth = 64;
  /// Bounds `async_resolve`. Zero leaves it to the kernel, which takes over a minute.
  std::chrono::steady_clock::duration resolve_timeout = std::chrono::seconds(10);
};

/// Unreliable datagrams, on InfiniBand and RoCE. As with UDP, they may be lost or reordered.
///
/// The socket answers rdma_cm's look-ups for its endpoint while its context runs, from the first
/// operation on. Bytes in a `Datagram`, or in a `MemoryRegion` of the device's default
/// domain, are sent without a copy.
///
/// @par Threads
/// As for `udp::socket`: distinct objects are safe, and one object needs a strand.
class DatagramSocket {
 public:
  using executor_type = asio::any_io_executor;
  using endpoint_type = asio::ip::udp::endpoint;

  /// Binds. Port 0 picks a free one, and a wildcard address serves every device. On iWARP it gives
  /// `operation_not_supported`.
  template <detail::ExecutorOrContext Executor>
  DatagramSocket(Executor&& executor, const endpoint_type& local,
                 const DatagramOptions& options = {})
      : io_(detail::executor_of(executor)) {
    bind(local, options);
  }

  /// After a failure the socket is closed.
  template <detail::ExecutorOrContext Executor>
  DatagramSocket(Executor&& executor, const endpoint_type& local, const DatagramOptions& options,
                 error_code& error)
      : io_(detail::executor_of(executor)) {
    bind(local, options, error);
  }

  template <detail::ExecutorOrContext Executor>
  DatagramSocket(Executor&& executor, const endpoint_type& local, error_code& error)
      : DatagramSocket(executor, local, {}, error) {}

  /// `other` is left closed, with its executor.
  DatagramSocket(DatagramSocket&& other) noexcept = default;

  /// Closes this socket first.
  DatagramSocket& operator=(DatagramSocket&& other) noexcept;

  /// Calls `close()`.
  ~DatagramSocket() { close(); }

  /// Asks the socket at `remote` for its queue pair, which datagrams to it must name.
  ///
  /// @par Completion
  /// `void(error_code, DatagramPeer)`. `connection_refused` if there is no such socket,
  /// `timed_out` after `resolve_timeout`, and `error::address_not_rdma` if no device leads there.
  /// @par Cancellation
  /// Total.
  template <detail::TokenFor<DatagramPeer> Token = asio::deferred_t>
  auto async_resolve(const endpoint_type& remote, Token&& token = {}) {
    return detail::initiate<ResolveOperation, DatagramPeer>(
        io_, std::forward<Token>(token),
        [this, remote](ResolveOperation& operation) { start_resolve(operation, remote); });
  }

  /// Sends `buffers` to `peer` as one datagram. `options` can add immediate data.
  ///
  /// Success means that the datagram has left, not that it has arrived.
  /// @par Completion
  /// `void(error_code, std::size_t)`. The bytes must stay valid and unchanged until then.
  /// `message_size` above the MTU, and `invalid_argument` if `peer` is empty or another socket's.
  /// @par Cancellation
  /// Total until it is posted; then it runs to its end.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_send_to(const Buffers& buffers, DatagramPeer peer, PostOptions options,
                     Token&& token = {}) {
    return detail::initiate<detail::DatagramTransfer, std::size_t>(
        io_, std::forward<Token>(token),
        [this, peer = std::move(peer), options](detail::DatagramTransfer& operation) {
          operation.kind = detail::OperationKind::send;
          operation.options = options;
          start_send(operation, peer);
        },
        buffers);
  }

  /// The same, with the default `PostOptions`.
  template <detail::ConstBuffers Buffers, detail::TokenFor<std::size_t> Token = asio::deferred_t>
  auto async_send_to(const Buffers& buffers, DatagramPeer peer, Token&& token = {}) {
    return async_send_to(buffers, std::move(peer), PostOptions(), std::forward<Token>(token));
  }

  /// Receives the next datagram, from anyone, without a copy. It has no deadline.
  ///
  /// @par Completion
  /// `void(error_code, Datagram)`. `error::address_not_rdma`, once, if the socket's address has
  /// left the RDMA interfaces. The socket stays open, and serves again when the address is back.
  /// @par Cancellation
  /// Total: no datagram is lost.
  template <detail::TokenFor<Datagram> Token = asio::deferred_t>
  auto async_receive_message(Token&& token = {}) {
    return detail::initiate<ReceiveOperation, Datagram>(
        io_, std::forward<Token>(token),
        [this](ReceiveOperation& operation) { start_receive(operation); });
  }

  /// Cancels every operation that can be cancelled.
  void cancel() noexcept;

  /// Pending operations complete with `operation_aborted`, and unread datagrams are dropped.
  void close() noexcept;

  [[nodiscard]] bool is_open() const noexcept;
  [[nodiscard]] executor_type get_executor() const noexcept { return io_.executor; }
  [[nodiscard]] endpoint_type local_endpoint() const noexcept;

  /// The port's MTU when the socket was bound; for a wildcard address, the smallest of any.
  [[nodiscard]] std::size_t max_message_size() const noexcept;

  /// The number of the queue pair that sends to `peer`, for programs that want it in the datagram.
  /// 0 if `peer` is not this socket's.
  [[nodiscard]] std::uint32_t local_queue_pair_number(const DatagramPeer& peer) const noexcept;

  /// The cause of the latest failure, with the figures.
  [[nodiscard]] std::string diagnostic() const;

 private:
  using ResolveOperation = detail::OperationWith<DatagramPeer>;
  using ReceiveOperation = detail::OperationWith<Datagram>;

  void bind(const endpoint_type& local, const DatagramOptions& options);
  void bind(const endpoint_type& local, const DatagramOptions& options, error_code& error);
  void start_resolve(ResolveOperation& operation, const endpoint_type& remote);
  void start_send(detail::DatagramTransfer& operation, const DatagramPeer& peer);
  void start_receive(ReceiveOperation& operation);

  detail::IoExecutor io_;
  std::shared_ptr<detail::DatagramState> state_;
};

}  // namespace asio_rdma
