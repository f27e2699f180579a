#pragma once

#include <asio_rdma/detail/operation.hpp>
#include <memory>
#include <optional>
#include <span>

#include "message/wire.hpp"

namespace asio_rdma::detail::messages {

/// What the adapter does with some memory: it reads a source, and the peer writes to a target.
enum class Use : bool { source, target };

/// A registration for one transfer. Destroying it releases the key.
struct Pin {
  enum class State { pending, ready, failed };

  State state = State::pending;
  std::size_t size = 0;
  /// The lkey of a source, or the rkey of a target.
  std::uint32_t key = 0;
};

/// A place in the peer's memory.
struct Target {
  std::uint64_t address = 0;
  std::uint32_t key = 0;
};

/// Registered bytes that the adapter reads where they are.
struct InPlace {
  asio::const_buffer bytes;
  std::uint32_t key = 0;
};

/// All that a `Protocol` asks of the world: a reliable connection, its memory and the program.
///
/// Work requests go out in the order of the calls,  and after the receives posted before. A call
/// that finds no room does nothing and says so; the protocol is advanced when there is room again.
class Link {
 public:
  /// Queues a SEND, and returns its `size` bytes for the caller to fill. Null for no room.
  virtual std::byte* send(std::size_t size) noexcept = 0;
  /// The same for a WRITE of at most a frame's payload.
  virtual std::byte* write(std::size_t size, const Target& target) noexcept = 0;
  /// A SEND of `size` bytes to fill, and then `tail`.
  virtual std::byte* send(std::size_t size, const InPlace& tail) noexcept = 0;
  virtual bool write(const InPlace& source, const Target& target) noexcept = 0;

  /// Work requests so far. The protocol is advanced when one with bytes in place has retired.
  [[nodiscard]] virtual std::uint64_t queued() const noexcept = 0;
  [[nodiscard]] virtual std::uint64_t retired() const noexcept = 0;

  /// Notes a receive buffer for `post_released`.
  virtual void release(std::uint32_t buffer) noexcept = 0;
  virtual void post_released() noexcept = 0;
  /// Posts all of `next`, and forgets the buffers that were released.
  virtual void switch_receives(const ReceiveSet& next) noexcept = 0;

  /// The key of a region of the program's that covers `bytes` and allows `use`.
  virtual std::optional<std::uint32_t> find_key(asio::const_buffer bytes, Use use) noexcept = 0;
  /// Whether one of `segments` lies in memory that the processor must not touch.
  virtual bool has_adopted(std::span<const asio::mutable_buffer> segments) noexcept = 0;
  /// For all of `bytes` or a first part. The protocol is advanced when the pin stops being pending.
  /// Null if memory has run out.
  virtual std::shared_ptr<const Pin> pin(asio::mutable_buffer bytes, Use use) noexcept = 0;

  /// With the error and the result that it has.
  virtual void complete(Transfer& operation) noexcept = 0;

 protected:
  ~Link() = default;
};

/// Whether `holds` for a buffer in adopted memory, among the first `size` bytes of `segments`.
template <class Predicate>
bool any_adopted(Link& link, std::span<const asio::mutable_buffer> segments, std::size_t size,
                 Predicate holds) noexcept {
  if (!link.has_adopted(segments)) return false;
  for (const asio::mutable_buffer& segment : segments) {
    if (size == 0) break;
    if (link.has_adopted({&segment, 1}) && holds(segment)) return true;
    size -= std::min(size, segment.size());
  }
  return false;
}

/// Whether the processor must not touch some of those bytes.
inline bool forbids_copy(Link& link, std::span<const asio::mutable_buffer> segments,
                         std::size_t size) noexcept {
  return any_adopted(link, segments, size, [](asio::const_buffer) { return true; });
}

/// Whether neither the processor nor the adapter can move some of those bytes.
inline bool lacks_key(Link& link, std::span<const asio::mutable_buffer> segments, std::size_t size,
                      Use use) noexcept {
  return any_adopted(link, segments, size,
                     [&](asio::const_buffer bytes) { return !link.find_key(bytes, use); });
}

}  // namespace asio_rdma::detail::messages
