#pragma once

#include <bit>
#include <vector>

#include "message/framer.hpp"

namespace asio_rdma::detail::messages {

/// Small messages that wait for the program, in the receive buffers that they arrived in.
class Mailbox {
 public:
  Mailbox(Framer& framer, const Terms& terms, std::uint16_t window)
      : framer_(framer),
        terms_(terms),
        frames_(std::bit_ceil(std::size_t{window})),
        mask_(static_cast<std::uint32_t>(frames_.size() - 1)),
        max_lent_(window / 4U) {}

  // These throw a `Violation`.
  void on_first(std::uint32_t size, std::uint32_t buffer, std::span<std::byte> payload) {
    expect_boundary();
    if (size > terms_.max_eager_size) violate("it sent {} bytes without an offer", size);
    add({payload.data(), buffer, size}, payload.size());
  }
  void on_more(std::uint32_t length, std::uint32_t buffer, std::span<std::byte> payload) {
    if (missing_ == 0) violate("it sent MORE without FIRST");
    if (length != payload.size()) violate("it sent a frame of the wrong length {}", length);
    add({payload.data(), buffer, missing_}, payload.size());
  }
  void expect_boundary() const {
    if (missing_ != 0) violate("it began a message in the middle of another");
  }

  /// Whole messages.
  [[nodiscard]] std::size_t size() const noexcept { return whole_; }

  [[nodiscard]] std::uint32_t front_size() const noexcept { return frames_[first_ & mask_].rest; }

  void copy_front(std::span<const asio::mutable_buffer> segments) noexcept {
    SegmentCursor cursor(segments);
    take_front([&](std::span<const std::byte> payload) {
      cursor.copy_in({payload.data(), payload.size()});
    });
  }
  void drop_front() noexcept {
    take_front([](std::span<const std::byte>) {});
  }
  /// No more is coming, so a part of a message will never be whole.
  void forget_partial() noexcept { missing_ = 0; }

  /// Lending at most a quarter of the window leaves the credits that any message needs.
  [[nodiscard]] bool can_lend_front() const noexcept {
    return lent_ < max_lent_ && front_size() <= terms_.frame_size;
  }
  Message lend_front() noexcept {
    const Frame& frame = frames_[first_++ & mask_];
    --whole_;
    ++lent_;
    return framer_.link().lend(frame.buffer, {frame.payload, frame.rest});
  }
  void take_back(std::uint32_t buffer) noexcept {
    --lent_;
    framer_.repost(buffer, Kind::first);
  }

 private:
  struct Frame {
    std::byte* payload;
    std::uint32_t buffer;
    /// The bytes of its message from this frame on.
    std::uint32_t rest;
  };

  void add(const Frame& frame, std::size_t size) {
    if (size != std::min(frame.rest, terms_.frame_size)) {
      violate("it sent a frame of the wrong length {}", size);
    }
    frames_[end_++ & mask_] = frame;
    missing_ = frame.rest - static_cast<std::uint32_t>(size);
    if (missing_ == 0) ++whole_;
  }

  template <class Read>
  void take_front(Read read) noexcept {
    --whole_;
    for (bool is_last = false; !is_last;) {
      const Frame& frame = frames_[first_++ & mask_];
      is_last = frame.rest <= terms_.frame_size;
      read({frame.payload, is_last ? frame.rest : terms_.frame_size});
      framer_.repost(frame.buffer, Kind::first);
    }
  }

  Framer& framer_;
  Terms terms_;
  /// A ring. The credits keep it from overflowing.
  std::vector<Frame> frames_;
  std::uint32_t mask_;
  std::uint32_t first_ = 0;
  std::uint32_t end_ = 0;
  std::uint32_t whole_ = 0;
  std::uint32_t missing_ = 0;
  std::uint32_t lent_ = 0;
  std::uint32_t max_lent_;
};

}  // namespace asio_rdma::detail::messages
