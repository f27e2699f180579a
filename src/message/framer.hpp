#pragma once

#include <cstring>

#include "message/link.hpp"
#include "message/wire.hpp"

namespace asio_rdma::detail::messages {

/// The fields of a header that are not about credits.
struct Label {
  Kind kind;
  std::uint8_t flags = 0;
  std::uint32_t number = 0;
  std::uint32_t length = 0;
};

/// Puts frames on a link, and keeps both limits in both directions. All counts are modulo 65,536.
///
/// The *frame limit* counts posted receives, which come free whatever the program does. The
/// *window limit* counts small messages that the program has yet to take.
class Framer {
 public:
  static constexpr std::uint16_t receives_per_post = 4;

  /// With `awaits_first_frame` nothing is sent until the peer has sent.
  Framer(Link& link, const Hello& own, const Hello& peer, bool awaits_first_frame) noexcept;

  [[nodiscard]] Link& link() const noexcept { return link_; }

  // Sending.

  /// The last credit is only for a frame that raises the peer's limit, so that the two ends never
  /// both run out.
  [[nodiscard]] bool has_credit() const noexcept {
    return !is_muted_ && (credits() > 1 || (credits() == 1 && untold_frames() != 0));
  }
  [[nodiscard]] std::uint16_t window() const noexcept { return since(window_used_, window_limit_); }
  void use_window(std::uint16_t units) noexcept { add(window_used_, units); }

  /// The most payload for the next frame, and for a copy that is no frame.
  [[nodiscard]] std::uint32_t frame_size() const noexcept { return frame_size_; }
  [[nodiscard]] std::uint32_t copy_size() const noexcept { return copy_size_; }
  /// The link has no room for larger copies.
  void limit_copies(std::size_t size) noexcept;

  /// Returns the frame's `payload_size` bytes for the caller to fill. Null for no credit or room.
  std::byte* send(const Label& label, std::size_t payload_size = 0) noexcept {
    return may_send(label.kind) ? stamp(link_.send(sizeof(Header) + payload_size), label) : nullptr;
  }
  bool send_in_place(const Label& label, const InPlace& payload) noexcept {
    return may_send(label.kind) && stamp(link_.send(sizeof(Header), payload), label) != nullptr;
  }
  template <class Body>
  bool send_with(const Label& label, const Body& body) noexcept {
    std::byte* const payload = send(label, sizeof body);
    if (payload != nullptr) std::memcpy(payload, &body, sizeof body);
    return payload != nullptr;
  }

  /// For a frame that the caller posts itself. It needs credit.
  void write_header(std::byte* frame, const Label& label) noexcept { stamp(frame, label); }

  /// A lone CREDIT is never answered with another.
  [[nodiscard]] bool owes_credit() const noexcept {
    const std::uint16_t frames = untold_frames();
    return since(told_window_, own_window_) >= worth_telling_ ||
           (frames >= 2 && 2 * frames >= since(received_, told_frames_));
  }

  // Receiving. Each `on_` call throws a `Violation`.

  void on_header(const Header& header) {
    is_muted_ = false;
    if (header.kind == Kind::credit) check_credit(header);
    const std::uint16_t frames = header.frame_limit;
    const std::uint16_t units = header.window_limit;
    if (since(frame_limit_, frames) > max_receives - credits()) refuse_limit(frames);
    if (since(window_limit_, units) > peer_window_ - window()) refuse_limit(units);
    frame_limit_ = frames;
    window_limit_ = units;
    if (header.kind == Kind::end) return add(ends_received_, 1);
    if (received_++ == told_frames_) violate("it sent a frame without credit");
  }
  void on_whole_message(std::uint16_t units) {
    if (units > since(window_filled_, told_window_)) violate("it sent a message beyond the window");
    add(window_filled_, units);
  }
  void free_window(std::uint16_t units) noexcept { add(own_window_, units); }

  void release(std::uint32_t buffer) noexcept {
    if (count_release(buffer)) link_.release(buffer);
  }
  /// False for a buffer that is not to be posted again.
  bool count_release(std::uint32_t buffer) noexcept {
    if (buffer - receives_.first_buffer >= receives_.count) return false;
    ++released_;
    return true;
  }
  /// Receives are posted again in batches, unless the peer may be short of them.
  [[nodiscard]] bool has_receives_due(std::uint16_t batch = receives_per_post) const noexcept {
    return released_ >= batch || (released_ != 0 && since(received_, posted_) < 10);
  }
  void post_receives() noexcept {
    if (!has_receives_due()) return;
    link_.post_released();
    add(posted_, std::exchange(released_, std::uint16_t{0}));
  }

  // Changing the receives, at this end and at the peer's.

  [[nodiscard]] const ReceiveSet& receives() const noexcept { return receives_; }
  /// Posts `next`, and tells the peer. False if that must wait.
  bool switch_receives(const ReceiveSet& next) noexcept;
  /// From `switch_receives` to `end_switch`.
  [[nodiscard]] bool is_switching() const noexcept { return is_switching_; }
  /// While switching: whether the peer has used up the earlier receives.
  [[nodiscard]] bool are_old_receives_gone() const noexcept { return old_receives() <= 0; }
  void end_switch() noexcept { is_switching_ = false; }
  void on_filler() const;

  void on_resize(const Header& header);
  [[nodiscard]] bool owes_fillers() const noexcept { return owes_fillers_; }
  void send_fillers() noexcept;

 private:
  static constexpr int max_receives = Hello::max_window + extra_receives + small_receives.count;

  static std::uint16_t since(std::uint16_t earlier, std::uint16_t later) noexcept {
    return static_cast<std::uint16_t>(later - earlier);
  }
  static void add(std::uint16_t& count, std::uint32_t more) noexcept {
    count = static_cast<std::uint16_t>(count + more);
  }
  [[nodiscard]] std::uint16_t credits() const noexcept { return since(sent_, frame_limit_); }
  [[nodiscard]] std::uint16_t own_frame_limit() const noexcept {
    return static_cast<std::uint16_t>(posted_ - receives_for_ends);
  }
  [[nodiscard]] std::uint16_t untold_frames() const noexcept {
    return since(told_frames_, own_frame_limit());
  }
  [[nodiscard]] int old_receives() const noexcept {
    return static_cast<std::int16_t>(switch_at_ - received_ - ends_received_);
  }
  [[nodiscard]] int fillers_due() const noexcept {
    return static_cast<std::int16_t>(fill_until_ - sent_ - ends_sent_);
  }

  [[noreturn]] static void refuse_limit(std::uint16_t limit);
  void check_credit(const Header& header);
  void use_peers_size(std::uint32_t size) noexcept;

  [[nodiscard]] bool may_send(Kind kind) const noexcept {
    return kind == Kind::end ? !is_muted_ : has_credit();
  }
  std::byte* stamp(std::byte* frame, const Label& label) noexcept {
    if (frame == nullptr) return nullptr;
    ++(label.kind == Kind::end ? ends_sent_ : sent_);
    told_window_ = own_window_;
    told_frames_ = own_frame_limit();
    ::new (frame)
        Header{label.kind, label.flags, told_window_, told_frames_, 0, label.number, label.length};
    return frame + sizeof(Header);
  }

  Link& link_;
  bool is_muted_;
  bool has_been_greeted_ = false;

  // Toward the peer. END counts apart, since it needs no credit.
  std::uint16_t sent_ = 0;
  std::uint16_t ends_sent_ = 0;
  std::uint16_t frame_limit_ = small_receives.count - receives_for_ends;
  std::uint16_t peer_window_;
  std::uint16_t window_used_ = 0;
  std::uint16_t window_limit_;

  /// What the hellos allow.
  std::uint32_t largest_frame_;
  std::uint32_t copy_size_;
  std::uint32_t peers_size_ = small_receives.frame_size;
  std::uint32_t frame_size_ = 0;
  /// The peer's receives from this one on have `peers_next_size_`.
  std::uint16_t fill_until_ = 0;
  std::uint32_t peers_next_size_ = 0;
  bool owes_fillers_ = false;

  // From the peer.
  ReceiveSet receives_ = small_receives;
  std::uint16_t posted_ = small_receives.count;
  std::uint16_t released_ = 0;
  std::uint16_t received_ = 0;
  std::uint16_t ends_received_ = 0;
  std::uint16_t told_frames_ = small_receives.count - receives_for_ends;
  std::uint16_t own_window_;
  std::uint16_t told_window_;
  std::uint16_t window_filled_ = 0;
  std::uint16_t worth_telling_;
  /// The first receive of `receives_`, among all that were ever posted.
  std::uint16_t switch_at_ = 0;
  bool is_switching_ = false;
};

}  // namespace asio_rdma::detail::messages
