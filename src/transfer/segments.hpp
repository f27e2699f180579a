#pragma once

#include <asio_rdma/detail/operation.hpp>
#include <cstring>
#include <span>

namespace asio_rdma::detail {

using Segments = std::span<const asio::mutable_buffer>;

/// The rest of the segment at `cursor`, but no more than `most` bytes.
inline asio::mutable_buffer peek(Segments segments, Cursor cursor, std::size_t most) noexcept {
  return asio::buffer(segments[cursor.segment] + cursor.offset, most);
}

/// Moves `cursor` by `size` bytes, which lie within its segment.
inline void advance(Segments segments, Cursor& cursor, std::size_t size) noexcept {
  cursor.offset += size;
  if (cursor.offset == segments[cursor.segment].size()) cursor = {cursor.segment + 1, 0};
}

/// This and `scatter` return where they stopped.
inline Cursor gather(Segments from, Cursor cursor, std::byte* to, std::size_t size) noexcept {
  for (const std::byte* const end = to + size; to != end;) {
    const asio::mutable_buffer piece = peek(from, cursor, static_cast<std::size_t>(end - to));
    std::memcpy(to, piece.data(), piece.size());
    to += piece.size();
    advance(from, cursor, piece.size());
  }
  return cursor;
}

inline Cursor scatter(const std::byte* from, std::size_t size, Segments to,
                      Cursor cursor) noexcept {
  for (const std::byte* const end = from + size; from != end;) {
    const asio::mutable_buffer piece = peek(to, cursor, static_cast<std::size_t>(end - from));
    std::memcpy(piece.data(), from, piece.size());
    from += piece.size();
    advance(to, cursor, piece.size());
  }
  return cursor;
}

/// `scatter` from the start, and quicker for one segment.
inline void scatter_all(asio::const_buffer from, Segments to) noexcept {
  if (to.size() == 1 && from.size() != 0) [[likely]] {
    std::memcpy(to.front().data(), from.data(), from.size());
  } else {
    scatter(static_cast<const std::byte*>(from.data()), from.size(), to, {});
  }
}

}  // namespace asio_rdma::detail
