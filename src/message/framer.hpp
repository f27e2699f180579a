#pragma once

#include <cstring>

#include "message/link.hpp"
#include "message/wire.hpp"

namespace asio_rdma::detail::messages {

/// The credits for one class of frames, in both directions. All counts are modulo 65,536.
class Credits {
 public:
  Credits(std::uint16_t own_window, std::uint16_t peer_window) noexcept
      : peer_window_(peer_window),
        peer_limit_(peer_window),
        own_limit_(own_window),
        told_limit_(own_window) {}

  [[nodiscard]] std::uint16_t available() const noexcept { return since(sent_, peer_limit_); }
  void spend() noexcept { ++sent_; }
  void on_limit(std::uint16_t limit) {
    if (since(peer_limit_, limit) > peer_window_ - available()) {
      violate("its limit of {} frames moved back, or runs more than a window ahead", limit);
    }
    peer_limit_ = limit;
  }

  [[nodiscard]] bool is_limit(std::uint16_t limit) const noexcept { return limit == peer_limit_; }

  void on_frame() {
    if (received_++ == told_limit_) violate("it sent a frame without credit");
  }
  void on_repost() noexcept { ++own_limit_; }
  [[nodiscard]] std::uint16_t untold() const noexcept { return since(told_limit_, own_limit_); }
  std::uint16_t tell() noexcept { return told_limit_ = own_limit_; }

 private:
  static std::uint16_t since(std::uint16_t earlier, std::uint16_t later) noexcept {
    return static_cast<std::uint16_t>(later - earlier);
  }

  std::uint16_t peer_window_;
  std::uint16_t peer_limit_;
  std::uint16_t sent_ = 0;
  std::uint16_t own_limit_;
  std::uint16_t told_limit_;
  std::uint16_t received_ = 0;
};

/// The fields of a header that are not about credits.
struct Label {
  Kind kind;
  std::uint8_t flags = 0;
  std::uint32_t number = 0;
  std::uint32_t length = 0;
};

/// Puts frames on a link, each only with its credit, and keeps count of the receives.
class Framer {
 public:
  /// With `awaits_first_frame` nothing is sent until the peer has sent.
  Framer(Link& link, const Hello& own, const Hello& peer, bool awaits_first_frame) noexcept
      : link_(link),
        data_(own.window, peer.window),
        control_(control_window, control_window),
        worth_telling_(own.window / 4),
        is_muted_(awaits_first_frame) {}

  [[nodiscard]] Link& link() const noexcept { return link_; }
  [[nodiscard]] std::size_t data_credits() const noexcept { return data_.available(); }
  [[nodiscard]] bool has_control_credit() const noexcept { return control_.available() != 0; }

  /// Returns the frame's `payload_size` bytes for the caller to fill. Null for no credit or room.
  [[gnu::always_inline]] std::byte* send(const Label& label,
                                         std::size_t payload_size = 0) noexcept {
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

  /// Waiting for a quarter of the data window, or half of the control window, bounds the CREDIT
  /// frames that can be unread.
  [[nodiscard]] bool owes_credit() const noexcept {
    return data_.untold() >= worth_telling_ || control_.untold() >= control_window / 2;
  }

  /// Throws a `Violation`.
  void on_header(const Header& header) {
    is_muted_ = false;
    if (header.kind == Kind::credit) check_credit(header);
    data_.on_limit(header.data_limit);
    control_.on_limit(header.control_limit);
    if (Credits* const credits = credits_for(header.kind)) credits->on_frame();
  }

  void repost(std::uint32_t buffer, Kind kind) noexcept {
    link_.repost(buffer);
    if (Credits* const credits = credits_for(kind)) credits->on_repost();
  }

 private:
  /// CREDIT costs nothing, so only a greeting may come without raising a limit.
  void check_credit(const Header& header) {
    const bool is_idle =
        data_.is_limit(header.data_limit) && control_.is_limit(header.control_limit);
    if (is_idle && std::exchange(has_been_greeted_, true)) violate("its CREDIT raises no limit");
  }

  Credits* credits_for(Kind kind) noexcept {
    return is_data(kind) ? &data_ : is_control(kind) ? &control_ : nullptr;
  }

  bool may_send(Kind kind) noexcept {
    const Credits* const credits = credits_for(kind);
    return !is_muted_ && (credits == nullptr || credits->available() != 0);
  }

  [[gnu::always_inline]] std::byte* stamp(std::byte* frame, const Label& label) noexcept {
    if (frame == nullptr) return nullptr;
    if (Credits* const credits = credits_for(label.kind)) credits->spend();
    ::new (frame) Header{label.kind, label.flags,  data_.tell(), control_.tell(),
                         0,          label.number, label.length};
    return frame + sizeof(Header);
  }

  Link& link_;
  Credits data_;
  Credits control_;
  std::uint16_t worth_telling_;
  bool is_muted_;
  bool has_been_greeted_ = false;
};

}  // namespace asio_rdma::detail::messages
