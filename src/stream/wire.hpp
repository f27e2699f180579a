#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

/// The formats of librdmacm's rsocket protocol, version 1. docs/streams.md describes the protocol.
namespace asio_rdma::detail::rsocket {

/// The peer sent something that the protocol forbids. `what()` says which rule it broke.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A run of memory that its owner lets the peer write to.
struct Piece {
  static constexpr std::size_t wire_size = 16;

  std::uint64_t address = 0;
  std::uint32_t key = 0;
  std::uint32_t size = 0;

  friend bool operator==(const Piece&, const Piece&) = default;
};

std::array<std::byte, Piece::wire_size> encode(const Piece& piece, std::endian order) noexcept;
Piece decode_piece(std::span<const std::byte, Piece::wire_size> bytes, std::endian order) noexcept;
/// Throws a `Violation` if it is empty or wraps around the address space.
void check(const Piece& piece);

/// The private data of both the request and the reply.
struct Hello {
  static constexpr std::size_t wire_size = 40;
  static constexpr std::uint32_t max_slots = 1024;

  std::endian order = std::endian::native;
  /// Data notices that the other end may send before it hears of more.
  std::uint16_t credits = 0;
  /// Where the other end announces pieces of its ring. Its size is in slots.
  Piece table;
  Piece first_piece;
  /// A flag that librdmacm ignores. The end is this library's: it has spare receives, sends nothing
  /// before its iWARP client has, and toward its own kind has four slots and returns pieces.
  bool is_ours = false;

  friend bool operator==(const Hello&, const Hello&) = default;
};

std::array<std::byte, Hello::wire_size> encode(const Hello& hello) noexcept;
/// Throws a `Violation`. Bytes after the hello are padding.
Hello decode_hello(std::span<const std::byte> bytes, bool notices_are_sends);

/// The 32 bits that follow each write, and use up one of the peer's receives.
struct Notice {
  enum Kind : std::uint32_t { data = 0, unused = 2, credit = 4, iomap = 6, control = 7 };
  enum Control : std::uint32_t {
    disconnect = 0,
    shutdown = 2,
    // Only between our own ends.
    returned = 0x100,  // I have dropped the reclaimed pieces. It follows their last bytes.
    reclaim = 0x200,   // Drop the pieces before the one whose number is my low 8 bits.
  };
  static constexpr unsigned value_bits = 29;
  static constexpr std::uint32_t max_value = (1U << value_bits) - 1;

  [[nodiscard]] static constexpr Notice from_bits(std::uint32_t bits) noexcept {
    return {static_cast<Kind>(bits >> value_bits), bits & max_value};
  }
  [[nodiscard]] constexpr std::uint32_t bits() const noexcept { return kind << value_bits | value; }

  Kind kind = data;
  std::uint32_t value = 0;
};

}  // namespace asio_rdma::detail::rsocket
