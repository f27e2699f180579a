#pragma once

#include <cstdint>

namespace asio_rdma::detail {

/// The 64 bits that a work request carries into its completion.
///
/// They hold no pointer: Soft-RoCE and Soft-iWARP leave a destroyed queue pair's entries in a
/// shared queue, and the generation tells those apart. They also say whether it was a receive,
/// since the opcode of a failed completion is undefined.
class WorkId {
 public:
  static constexpr std::uint32_t max_slots = 1U << 20;
  static constexpr std::uint32_t max_generations = 1U << 20;
  static constexpr std::uint32_t max_indexes = 1U << 23;

  constexpr WorkId() noexcept = default;
  constexpr explicit WorkId(std::uint64_t bits) noexcept : bits_(bits) {}
  constexpr WorkId(std::uint32_t slot, std::uint32_t generation) noexcept
      : bits_(std::uint64_t{generation} << generation_shift | std::uint64_t{slot} << slot_shift) {}

  [[nodiscard]] constexpr std::uint64_t for_send(std::uint32_t index) const noexcept {
    return bits_ | index;
  }
  [[nodiscard]] constexpr std::uint64_t for_receive(std::uint32_t index) const noexcept {
    return bits_ | receive_bit | index;
  }

  [[nodiscard]] constexpr std::uint32_t generation() const noexcept {
    return static_cast<std::uint32_t>(bits_ >> generation_shift);
  }
  [[nodiscard]] constexpr std::uint32_t slot() const noexcept {
    return static_cast<std::uint32_t>(bits_ >> slot_shift) % max_slots;
  }
  [[nodiscard]] constexpr bool is_receive() const noexcept { return (bits_ & receive_bit) != 0; }
  [[nodiscard]] constexpr std::uint32_t index() const noexcept {
    return static_cast<std::uint32_t>(bits_ % max_indexes);
  }

 private:
  static constexpr std::uint64_t receive_bit = max_indexes;
  static constexpr unsigned slot_shift = 24;
  static constexpr unsigned generation_shift = 44;

  std::uint64_t bits_ = 0;
};

}  // namespace asio_rdma::detail
