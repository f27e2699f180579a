#pragma once

#include <list>
#include <vector>

#include "message/framer.hpp"
#include "message/heap_message.hpp"

namespace asio_rdma::detail::messages {

/// Small messages that wait for the program. They stay in the receive buffers that they arrived
/// in, unless too few would be left: then they are *spilled* to the heap.
class Mailbox {
 public:
  Mailbox(Framer& framer, const Terms& terms, std::uint16_t window);

  // These throw a `Violation`.
  void on_first(const Header& header, std::uint32_t buffer, std::span<std::byte> payload) {
    expect_boundary(header);
    const std::uint32_t size = header.length;
    if (size > terms_.max_eager_size) violate("it sent {} bytes without an offer", size);
    arriving_size_ = size;
    first_of_arriving_ = end_;
    add(buffer, payload, size);
  }
  void on_more(const Header& header, std::uint32_t buffer, std::span<std::byte> payload);
  /// For a FIRST or an OFFER.
  void expect_boundary(const Header& header) {
    if (missing_ == 0) return;
    if ((header.flags & voids_partial) == 0) violate("it began a message in the middle of another");
    forget_partial();
  }

  /// Whether it has no message, and no part of one.
  [[nodiscard]] bool is_empty() const noexcept { return arrived_ == taken_ && missing_ == 0; }
  /// In place of `on_first` and a take, for a whole message in one frame. Throws a `Violation`.
  void pass_through(const Header& header) {
    framer_.on_header(header);
    framer_.on_whole_message(1);
    framer_.free_window(1);
    ++arrived_;
    ++taken_;
  }
  [[nodiscard]] std::uint32_t largest_in_one_unit() const noexcept { return largest_in_one_unit_; }
  /// Throws `std::bad_alloc`.
  Message make_message(std::size_t size) { return blocks_.make(size); }

  /// Whole messages.
  [[nodiscard]] std::size_t size() const noexcept { return arrived_ - taken_; }
  [[nodiscard]] std::uint64_t arrived() const noexcept { return arrived_; }

  [[nodiscard]] std::uint32_t front_size() const noexcept {
    if (!spilled_.empty()) return static_cast<std::uint32_t>(spilled_.front().data().size());
    return frames_[first_ & mask_].rest;
  }
  void copy_front(Segments segments) noexcept {
    SegmentCursor cursor(segments);
    take_front([&](asio::const_buffer bytes) { cursor.copy_in(bytes); });
  }
  void drop_front() noexcept {
    take_front([](asio::const_buffer) {});
  }
  /// Empty if memory has run out. The message then stays.
  Message move_front() noexcept;
  /// The part of a message that has arrived will never be whole.
  void forget_partial() noexcept;

  /// With this many receives posted, the peer always gets the credits to go on.
  [[nodiscard]] bool wants_spill() const noexcept {
    constexpr std::uint32_t least_posted = 6;
    return end_ - first_ + least_posted > framer_.receives().count;
  }
  /// Frees all the receive buffers. False if memory has run out.
  bool spill() noexcept;
  /// For a socket that has fallen idle.
  void free_spare_memory() noexcept { blocks_ = {}; }

 private:
  struct Frame {
    std::byte* payload;
    std::uint32_t buffer;
    std::uint32_t size;
    /// The bytes of its message from this frame on.
    std::uint32_t rest;
  };

  void add(std::uint32_t buffer, std::span<std::byte> payload, std::uint32_t rest) {
    if (payload.size() > rest || (payload.empty() && rest != 0)) {
      violate("it sent a frame of the wrong length {}", payload.size());
    }
    const auto size = static_cast<std::uint32_t>(payload.size());
    frames_[end_++ & mask_] = {payload.data(), buffer, size, rest};
    if (rest == size) {
      framer_.on_whole_message(terms_.units_for(arriving_size_));
      ++arrived_;
    }
    missing_ = rest - size;
  }

  template <class Read>
  void take_front(Read read) noexcept {
    ++taken_;
    if (!spilled_.empty()) {
      framer_.free_window(terms_.units_for(front_size()));
      read(spilled_.front().data());
      return spilled_.pop_front();
    }
    framer_.free_window(terms_.units_for(frames_[first_ & mask_].rest));
    for (bool is_last = false; !is_last;) {
      const Frame& frame = frames_[first_++ & mask_];
      is_last = frame.rest == frame.size;
      read({frame.payload, frame.size});
      framer_.release(frame.buffer);
    }
  }

  Framer& framer_;
  Terms terms_;
  std::uint32_t largest_in_one_unit_ = std::min(terms_.frame_size, terms_.max_eager_size);
  /// A ring, with a place for every receive.
  std::vector<Frame> frames_;
  std::uint32_t mask_;
  std::uint32_t first_ = 0;
  std::uint32_t end_ = 0;
  /// They come before all frames.
  std::list<Message> spilled_;
  /// What the last spilled message lacks. Its further frames are spilled as they come.
  asio::mutable_buffer spill_room_;
  MessageBlocks blocks_;

  std::uint64_t arrived_ = 0;
  std::uint64_t taken_ = 0;
  // Of the message that is arriving.
  std::uint32_t arriving_size_ = 0;
  std::uint32_t missing_ = 0;
  std::uint32_t first_of_arriving_ = 0;
};

}  // namespace asio_rdma::detail::messages
