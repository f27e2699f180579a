#pragma once

#include <algorithm>
#include <asio_rdma/detail/asio.hpp>
#include <cstring>
#include <span>

namespace asio_rdma::detail {

/// An operation's buffers, without the empty ones.
using Segments = std::span<const asio::mutable_buffer>;

/// A position in `Segments`. The caller stays within them.
class SegmentCursor {
 public:
  SegmentCursor() noexcept = default;
  explicit SegmentCursor(Segments segments) noexcept : segment_(segments.data()) {}

  /// The buffers from the one that the position is in.
  [[nodiscard]] Segments rest_of(Segments all) const noexcept {
    return {segment_, all.data() + all.size()};
  }
  /// The whole of the buffer that the position is in.
  [[nodiscard]] const asio::mutable_buffer& segment() const noexcept { return *segment_; }

  /// The contiguous bytes from here on, up to `most`.
  [[nodiscard]] asio::mutable_buffer run(std::size_t most) const noexcept {
    return asio::buffer(*segment_ + offset_, most);
  }

  /// Up to `most` bytes: the rest of this buffer, and the following ones for which `joins` holds.
  template <class Predicate>
  [[nodiscard]] std::size_t extent(std::size_t most, Predicate joins) const {
    std::size_t size = segment_->size() - offset_;
    for (const auto* next = segment_ + 1; size < most && joins(*next); ++next) size += next->size();
    return std::min(size, most);
  }

  void advance(std::size_t size) noexcept {
    walk(size, [](asio::mutable_buffer) {});
  }

  void copy_out(std::byte* target, std::size_t size) noexcept {
    walk(size, [&](asio::mutable_buffer part) {
      std::memcpy(target, part.data(), part.size());
      target += part.size();
    });
  }

  void copy_in(asio::const_buffer source) noexcept {
    const auto* next = static_cast<const std::byte*>(source.data());
    walk(source.size(), [&](asio::mutable_buffer part) {
      std::memcpy(part.data(), next, part.size());
      next += part.size();
    });
  }

 private:
  template <class Visit>
  void walk(std::size_t size, Visit visit) noexcept {
    while (size != 0) {
      const std::size_t rest = segment_->size() - offset_;
      const asio::mutable_buffer part(static_cast<std::byte*>(segment_->data()) + offset_,
                                      std::min(rest, size));
      if (size < rest) {
        offset_ += size;
      } else {
        ++segment_;
        offset_ = 0;
      }
      size -= part.size();
      visit(part);
    }
  }

  const asio::mutable_buffer* segment_ = nullptr;
  std::size_t offset_ = 0;
};

}  // namespace asio_rdma::detail
