#pragma once

#include <asio_rdma/detail/call_operation.hpp>
#include <boost/intrusive/list.hpp>
#include <cstring>
#include <optional>
#include <vector>

#include "call/wire.hpp"
#include "engine/clock.hpp"

namespace asio_rdma::detail::calls {

/// The time of one step. The clock is read only if somebody asks, and then once.
class Now {
 public:
  Now() noexcept = default;
  explicit Now(Clock::time_point time) noexcept : time_(time) {}

  Clock::time_point operator()() noexcept {
    if (!time_) time_ = Clock::now();
    return *time_;
  }

 private:
  std::optional<Clock::time_point> time_;
};

using ListHook =
    boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
template <class Element>
using List = boost::intrusive::list<Element, boost::intrusive::constant_time_size<false>>;

/// A large body, at either end. The counts are in bytes.
struct Body : ListHook {
  std::uint64_t size = 0;
  std::uint64_t fetched = 0;
  std::uint64_t moved = 0;
  /// Whose buffers it moves in. Null once it is whole or has been stopped.
  CallOperation* operation = nullptr;
  SegmentCursor cursor;
};

/// One id's present or last call, at either end. In a list it waits for its turn.
struct Exchange : ListHook {
  Exchange(std::size_t index, bool is_ours) noexcept
      : id(static_cast<std::uint16_t>(index)), is_own(is_ours) {}

  const std::uint16_t id;
  /// Whether this end is the caller.
  const bool is_own;
  /// How many calls were sent before this one.
  std::uint64_t number = 0;
  /// The call, or the reply, until that is over.
  CallOperation* operation = nullptr;
  /// For the CANCEL or the END.
  std::uint8_t flags = 0;
  Body outgoing;
  Body incoming;
};

/// The one message with a header that is being sent. It is a copy, so that no deadline waits for
/// it.
class Frame {
 public:
  [[nodiscard]] asio::const_buffer bytes() const noexcept { return {room_.data(), size_}; }

  template <class Start>
  void set(const Start& start, asio::const_buffer head = {}, asio::const_buffer body = {}) {
    size_ = sizeof start + head.size() + body.size();
    if (size_ > room_.size()) room_.resize(size_);
    std::byte* const next = room_.data() + sizeof start;
    std::memcpy(room_.data(), &start, sizeof start);
    if (head.size() != 0) std::memcpy(next, head.data(), head.size());
    if (body.size() != 0) std::memcpy(next + head.size(), body.data(), body.size());
  }

  /// For a CALL or a REPLY. Tells whether the body is in it.
  bool set(Kind kind, const Exchange& exchange, const Limits& peer, std::uint64_t time_left = 0) {
    const CallOperation& operation = *exchange.operation;
    const bool is_small = peer.is_small(operation.head.size(), operation.body.size());
    set(Header{kind, 0, exchange.id, static_cast<std::uint32_t>(operation.head.size()),
               operation.body.size(), time_left},
        operation.head, is_small ? operation.body : asio::const_buffer());
    return is_small;
  }

 private:
  std::vector<std::byte> room_;
  std::size_t size_ = 0;
};

}  // namespace asio_rdma::detail::calls
