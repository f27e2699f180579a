#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <asio_rdma/detail/segment_cursor.hpp>
#include <asio_rdma/error.hpp>
#include <asio_rdma/post_options.hpp>
#include <asio_rdma/remote_buffer.hpp>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

struct ibv_ah;

namespace asio_rdma::detail {

enum class OperationKind : std::uint8_t {
  other,
  send,
  write,
  read,
  fetch_add,
  compare_swap,
  receive_copy,
  receive_message,
  next_size,
  connect,
  accept,
  next_request,
  disconnect,
  wait_disconnect,
};

/// Keeps handlers in order on their way to a strand, though several threads take them from one
/// queue. The gate is closed from when a thread takes a handler until that is queued or running.
class HandlerGate {
 public:
  /// Opens the gate when this thread begins the handler, or else when the passage ends.
  struct Passage {
    explicit Passage(HandlerGate& gate) noexcept;
    Passage(const Passage&) = delete;
    Passage& operator=(const Passage&) = delete;
    ~Passage() { end(); }

    static void end() noexcept;
  };

  /// For one thread at a time.
  [[nodiscard]] bool try_close() noexcept {
    if (is_closed_.load(std::memory_order_acquire)) return false;
    is_closed_.store(true, std::memory_order_relaxed);
    return true;
  }
  void open() noexcept { is_closed_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_closed_{false};
};

/// A pending operation, as the compiled library sees it: a queue link, and room for the outcome.
struct Operation {
  /// Whether a thread waits for it, in place of a handler.
  [[nodiscard]] bool is_blocking() const noexcept { return finish == nullptr; }

  /// Frees the operation, and then calls its handler, or without a gate drops it. No lock may be
  /// held.
  void (*finish)(Operation&, HandlerGate*) = nullptr;
  Operation* next = nullptr;
  Operation* previous = nullptr;
  error_code error;
  asio::cancellation_slot slot;
  /// What the handler in `slot` knows this operation by, or 0. A blocking operation has one for
  /// as long as it is pending.
  std::uint32_t ticket = 0;
  OperationKind kind = OperationKind::other;

  // These are a `Transfer`'s. Here one store clears them together with the two above.
  bool is_datagram = false;
  /// It went to the adapter the short way, as one work request.
  bool is_simple = false;
  /// It has left the queue in which it waited, and can no longer be cancelled there.
  bool is_taken = false;
};

template <class Result>
struct OperationWith : Operation {
  Result result{};
};

/// An operation that moves bytes. Its result is their count, or an atomic's earlier value.
struct Transfer : OperationWith<std::uint64_t> {
  void set_segments(Segments buffers) noexcept {
    segments = buffers;
    cursor = SegmentCursor(buffers);
  }

  Segments segments;
  std::size_t size = 0;
  RemoteBuffer remote;
  PostOptions options;
  /// On a socket, when it times out.
  std::chrono::steady_clock::time_point expiry;

  // Progress, since one operation may take several work requests.
  SegmentCursor cursor;
  std::size_t bytes_posted = 0;
  std::uint32_t requests_in_flight = 0;
  /// On a socket, `MSG_PEEK` and `MSG_DONTWAIT`.
  int flags = 0;
};

struct AtomicTransfer : Transfer {
  std::uint64_t operand = 0;  ///< What to add, or to compare with.
  std::uint64_t swap = 0;
};

/// A send on a datagram queue pair, which names its destination.
struct DatagramTransfer : Transfer {
  DatagramTransfer() noexcept { is_datagram = true; }

  /// Which of the socket's queue pairs it waits at.
  std::uint64_t port = 0;
  /// Kept until the send completes.
  std::shared_ptr<ibv_ah> address_handle;
  std::uint32_t queue_pair_number = 0;
  std::uint32_t queue_key = 0;
};

}  // namespace asio_rdma::detail
