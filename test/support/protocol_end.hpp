#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "stream/protocol.hpp"

namespace asio_rdma::test {

namespace rsocket = detail::rsocket;

/// A `Protocol` on ordinary memory, at made-up addresses.
class ProtocolEnd {
 public:
  static constexpr std::uint64_t table_address = 0x1000;
  static constexpr std::uint64_t ring_address = 0x2000;
  static constexpr std::uint64_t large_ring_address = 0x1000000;
  static constexpr std::uint32_t key = 77;

  ProtocolEnd(std::uint32_t half_ring, std::uint16_t window, std::size_t send_buffer_size)
      : hello{.credits = window,
              .table = {table_address, key, rsocket::Outbound::slots},
              .first_piece = {ring_address, key, half_ring}},
        ring_(2 * std::size_t{half_ring}),
        send_buffer_(send_buffer_size) {}

  void meet(const rsocket::Hello& peer, rsocket::Protocol::Role role, bool iwarp) {
    iwarp_ = iwarp;
    protocol_.emplace(rsocket::Memory{{ring_, ring_address, key}, table_, send_buffer_}, hello,
                      peer, role, iwarp);
  }

  rsocket::Protocol* operator->() { return &*protocol_; }

  /// The stream has been given memory for a larger ring, or must give it back.
  void grow(std::size_t half_ring) {
    if (has_large_ring()) return;
    large_ring_.resize(2 * half_ring);
    protocol_->inbound().use_large_ring({large_ring_, large_ring_address, key});
  }
  void shrink() { is_shrinking_ = has_large_ring(); }
  [[nodiscard]] bool has_large_ring() const { return !large_ring_.empty(); }
  /// As the stream does it. False if nothing was to do.
  bool tend_buffers() {
    rsocket::Inbound& inbound = protocol_->inbound();
    if (is_shrinking_) protocol_->leave_large_ring();
    const bool spills = inbound.wants_spill();
    inbound.spill();
    if (!is_shrinking_ || inbound.uses_large_ring()) return spills;
    large_ring_ = std::vector<std::byte>();
    is_shrinking_ = false;
    return true;
  }

  /// What the adapter does with a write. False if it would refuse it.
  bool place(std::uint64_t address, std::span<const std::byte> bytes) {
    const auto into = [&](std::span<std::byte> area, std::uint64_t start) {
      const std::uint64_t offset = address - start;
      if (offset > area.size() || bytes.size() > area.size() - offset) return false;
      std::copy(bytes.begin(), bytes.end(), area.data() + offset);
      return true;
    };
    return bytes.empty() || into(table_, table_address) || into(ring_, ring_address) ||
           into(large_ring_, large_ring_address);
  }

  /// Hands the protocol a notice in its transport's form.
  void notify(std::uint32_t bits, std::size_t written_size) {
    if (iwarp_) return protocol_->on_received({.message = std::as_bytes(std::span(&bits, 1))});
    protocol_->on_received({.immediate = bits, .written_size = written_size});
  }

  /// As much of `bytes` as the protocol takes at once.
  std::size_t write(std::span<const std::byte> bytes) {
    const std::span<std::byte> room = protocol_->writable();
    const std::size_t size = std::min(room.size(), bytes.size());
    std::copy_n(bytes.begin(), size, room.begin());
    protocol_->commit(size);
    return size;
  }

  rsocket::Hello hello;

 private:
  alignas(8) std::array<std::byte, rsocket::Outbound::table_size> table_{};
  std::vector<std::byte> ring_;
  std::vector<std::byte> large_ring_;
  bool is_shrinking_ = false;
  std::vector<std::byte> send_buffer_;
  std::optional<rsocket::Protocol> protocol_;
  bool iwarp_ = false;
};

}  // namespace asio_rdma::test
