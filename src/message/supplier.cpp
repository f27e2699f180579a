#include "message/supplier.hpp"

namespace asio_rdma::detail::messages {

bool Supplier::serve(const Transfer& send, Demand& demand) noexcept {
  if (sent_ == 0) {
    cursor_ = SegmentCursor(send.segments);
    has_adopted_ = link_.has_adopted(send.segments);
  }
  while (demand.left != 0 || demand.unreported != 0) {
    if (demand.next_size() == 0) {
      if (!framer_.send({Kind::written, 0, demand.number, demand.unreported})) return false;
      demand.unreported = 0;
      continue;
    }
    const auto size = static_cast<std::uint32_t>(send_part(send, demand));
    if (size == 0) return false;
    sent_ += size;
    demand.left -= size;
    if (demand.target) {
      demand.target->address += size;
      demand.unreported += size;
      statistics_.bytes_written += size;
    }
    ++progress_;
  }
  return true;
}

std::size_t Supplier::send_part(const Transfer& send, const Demand& demand) noexcept {
  const std::size_t frame =
      std::min(demand.next_size(), demand.target ? framer_.copy_size() : framer_.frame_size());
  if (is_adopted(cursor_.segment())) {
    const asio::const_buffer bytes = cursor_.run(demand.target ? demand.next_size() : frame);
    return send_in_place(send, demand, {bytes, link_.find_key(bytes, Use::source).value_or(0)});
  }
  if (demand.target && pinner_.is_worth_pinning(cursor_.segment())) return write_part(send, demand);

  return send_copy(demand, cursor_.extent(frame, [&](const asio::mutable_buffer& next) {
    return !is_adopted(next) && !(demand.target && pinner_.is_worth_pinning(next));
  }));
}

std::size_t Supplier::write_part(const Transfer& send, const Demand& demand) noexcept {
  const asio::mutable_buffer bytes = cursor_.run(demand.left);
  const asio::const_buffer part = asio::buffer(bytes, demand.next_size());
  if (sent_ >= copy_until_) {
    if (const auto key = pinned_left_ == 0 ? link_.find_key(bytes, Use::source) : std::nullopt) {
      pinner_.abandon();
      return send_in_place(send, demand, {part, *key});
    }
    const Pin::State state =
        pinner_.is_large(send.size) ? pinner_.prepare(bytes) : Pin::State::failed;
    if (state == Pin::State::pending) return 0;
    if (state == Pin::State::ready) {
      const Pin& pin = pinner_.prepared();
      const std::size_t pinned = pinned_left_ != 0 ? pinned_left_ : pin.size;
      const std::size_t size = send_in_place(send, demand, {asio::buffer(part, pinned), pin.key});
      if (size != 0 && (pinned_left_ = pinned - size) == 0) flights_.back().pin = pinner_.take();
      return size;
    }
    pinner_.abandon();
    copy_until_ = sent_ + bytes.size();
  }
  return send_copy(demand, std::min<std::size_t>(part.size(), framer_.copy_size()));
}

std::size_t Supplier::send_in_place(const Transfer& send, const Demand& demand,
                                    const InPlace& source) noexcept {
  if (flights_.size() == flights_.capacity()) return 0;
  const auto size = static_cast<std::uint32_t>(source.bytes.size());
  const bool went = demand.target
                        ? link_.write(source, *demand.target)
                        : framer_.send_in_place({Kind::piece, 0, demand.number, size}, source);
  if (!went) return 0;
  flights_.push_back({&send, link_.queued(), nullptr});
  cursor_.advance(size);
  return size;
}

std::size_t Supplier::send_copy(const Demand& demand, std::size_t size) noexcept {
  const Label piece{Kind::piece, 0, demand.number, static_cast<std::uint32_t>(size)};
  std::byte* const room =
      demand.target ? link_.write(size, *demand.target) : framer_.send(piece, size);
  if (room == nullptr) return 0;
  cursor_.copy_out(room, size);
  statistics_.bytes_copied += size;
  return size;
}

void Supplier::end_message() noexcept {
  // The adapter may still be reading through a pin that was used in part.
  if (std::exchange(pinned_left_, 0) != 0 && !flights_.empty())
    flights_.back().pin = pinner_.take();
  pinner_.abandon();
  sent_ = 0;
  copy_until_ = 0;
}

void Supplier::retire() noexcept {
  while (!flights_.empty() && flights_.front().mark <= link_.retired()) {
    pinner_.release(flights_.front().pin);
    flights_.erase(flights_.begin());
    ++progress_;
  }
}

void Supplier::retire_all() noexcept {
  for (Flight& flight : flights_) pinner_.release(flight.pin);
  flights_.clear();
}

bool Supplier::is_reading(const Transfer& send) const noexcept {
  return std::ranges::any_of(flights_, [&](const Flight& flight) { return flight.send == &send; });
}

}  // namespace asio_rdma::detail::messages
