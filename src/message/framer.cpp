#include "message/framer.hpp"

namespace asio_rdma::detail::messages {

Framer::Framer(Link& link, const Hello& own, const Hello& peer, bool awaits_first_frame) noexcept
    : link_(link),
      is_muted_(awaits_first_frame),
      peer_window_(peer.window),
      window_limit_(peer.window),
      largest_frame_(std::min(own.frame_size, peer.frame_size)),
      copy_size_(largest_frame_),
      own_window_(own.window),
      told_window_(own.window),
      worth_telling_(own.window / 4) {
  use_peers_size(peers_size_);
}

void Framer::limit_copies(std::size_t size) noexcept {
  copy_size_ = static_cast<std::uint32_t>(std::min<std::size_t>(size, largest_frame_));
  use_peers_size(peers_size_);
}

void Framer::use_peers_size(std::uint32_t size) noexcept {
  peers_size_ = size;
  frame_size_ = std::min(size, copy_size_);
}

[[gnu::noinline]] void Framer::refuse_limit(std::uint16_t limit) {
  violate("its limit of {} moved back, or runs more than a window ahead", limit);
}

// Only a greeting may come without raising a limit.
void Framer::check_credit(const Header& header) {
  const bool is_idle = header.frame_limit == frame_limit_ && header.window_limit == window_limit_;
  if (is_idle && std::exchange(has_been_greeted_, true)) violate("its CREDIT raises no limit");
}

// The RESIZE is the first frame whose limit covers the new receives, so the peer cannot reach one
// before it knows its size.
bool Framer::switch_receives(const ReceiveSet& next) noexcept {
  if (is_switching_ || is_muted_ || credits() == 0) return false;
  std::byte* const frame = link_.send(sizeof(Header));
  if (frame == nullptr) return false;
  link_.switch_receives(next);
  receives_ = next;
  released_ = 0;
  switch_at_ = posted_;
  add(posted_, next.count);
  is_switching_ = true;
  stamp(frame, {Kind::resize, 0, switch_at_, next.frame_size});
  return true;
}

void Framer::on_filler() const {
  if (!is_switching_ || old_receives() < 0) violate("it sent a FILLER that was not asked for");
}

void Framer::on_resize(const Header& header) {
  if (owes_fillers_ && fillers_due() > 0) violate("it sent a RESIZE during another");
  if (owes_fillers_) use_peers_size(peers_next_size_);
  fill_until_ = static_cast<std::uint16_t>(header.number);
  if (fillers_due() < 0 || fillers_due() > credits()) {
    violate("its RESIZE at receive {} lies outside its limit", header.number);
  }
  if (header.length < Hello::min_frame_size) violate("its RESIZE is to {} bytes", header.length);
  owes_fillers_ = true;
  peers_next_size_ = header.length;
  use_peers_size(std::min(peers_size_, peers_next_size_));
}

void Framer::send_fillers() noexcept {
  while (fillers_due() > 0) {
    if (send({Kind::filler}) == nullptr) return;
  }
  owes_fillers_ = false;
  use_peers_size(peers_next_size_);
}

}  // namespace asio_rdma::detail::messages
