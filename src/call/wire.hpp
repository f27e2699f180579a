#pragma once

#include <algorithm>
#include <array>
#include <asio_rdma/detail/call_operation.hpp>
#include <boost/endian/arithmetic.hpp>

#include "message/wire.hpp"

/// `CallSocket`'s protocol, version 1. docs/calls.md describes it.
namespace asio_rdma::detail::calls {

using messages::violate;
using messages::Violation;

/// A body up to this size shares its head's message.
inline constexpr std::size_t max_small_body = std::size_t{16} << 10;
inline constexpr std::size_t max_piece_size = std::size_t{1} << 20;
inline constexpr std::size_t max_open_fetches = 2;

enum class Kind : std::uint8_t { call = 1, reply, cancel, end, fetch, piece, drain };

/// The flag of CANCEL and END: the cause is the deadline.
inline constexpr std::uint8_t is_late = 1;
/// The flag of FETCH: it asks for a reply's body, and not a call's.
inline constexpr std::uint8_t of_reply = 1;

/// The start of every message but the hello and a piece's bytes.
struct Header {
  Kind kind;
  std::uint8_t flags = 0;
  boost::endian::big_uint16_t id = 0;
  boost::endian::big_uint32_t head_size = 0;
  /// Of the body. In DRAIN, the count of calls that were taken.
  boost::endian::big_uint64_t size = 0;
  /// Nanoseconds.
  boost::endian::big_uint64_t time_left = 0;
};
static_assert(sizeof(Header) == 24);

/// What one end can receive.
struct Limits {
  [[nodiscard]] std::size_t piece_size() const noexcept {
    return std::min(max_piece_size, max_message_size);
  }
  /// Of a message that has a header.
  [[nodiscard]] std::size_t max_frame_size() const noexcept {
    return std::min(sizeof(Header) + max_head_size + max_small_body, max_message_size);
  }
  [[nodiscard]] bool takes_head(std::size_t size) const noexcept {
    return size <= max_head_size && sizeof(Header) + size <= max_message_size;
  }
  [[nodiscard]] bool is_small(std::size_t head_size, std::size_t body_size) const noexcept {
    return body_size <= max_small_body &&
           sizeof(Header) + head_size + body_size <= max_message_size;
  }

  std::size_t max_calls = 0;
  std::size_t max_head_size = 0;
  std::size_t max_message_size = 0;
};

/// Each end's first message.
struct Hello {
  std::array<char, 4> magic{'A', 'R', 'C', 'S'};
  std::uint8_t version = 1;
  std::uint8_t flags = 0;
  boost::endian::big_uint16_t max_calls = 0;
  boost::endian::big_uint32_t max_head_size = 0;
  boost::endian::big_uint32_t max_message_size = 0;
  /// Tells a peer from a server that echoes.
  boost::endian::big_uint64_t nonce = 0;
};
static_assert(sizeof(Hello) == sizeof(Header));

Hello hello_for(const Limits& own, std::uint64_t nonce) noexcept;

// These throw a `Violation`.
Limits limits_in(asio::const_buffer hello, std::uint64_t own_nonce);
Header header_of(asio::const_buffer frame);
/// Copies a CALL or a REPLY out of `frame`.
ReceivedPointer unpack(const Header& header, asio::const_buffer frame, const Limits& own);

inline bool has_its_body(const Received& received) noexcept {
  return received.body.data() != nullptr;
}

}  // namespace asio_rdma::detail::calls
