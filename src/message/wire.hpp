#pragma once

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

/// The formats of `MessageSocket`'s protocol, version 2. docs/messages.md describes the protocol.
namespace asio_rdma::detail::messages {

/// The peer sent something that the protocol forbids. `what()` says which rule it broke.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Out of line, so that a check costs the fast path only its comparison.
[[noreturn]] void violate(const char* rule);
/// `figure` takes the place of the `{}` in `rule`.
[[noreturn]] void violate(const char* rule, std::uint64_t figure);

/// Receives of one size, which an end posts again and again until it switches to others.
struct ReceiveSet {
  /// The link's number of the first.
  std::uint32_t first_buffer;
  std::uint32_t count;
  /// The payload that each has room for.
  std::uint32_t frame_size;
};

/// What each end posts before the handshake.
inline constexpr ReceiveSet small_receives{0, 16, 432};
/// The frame limit leaves these out, since END needs no credit.
inline constexpr std::uint32_t receives_for_ends = 2;
/// A large set has this many more than the window, so a full window in full frames need not spill.
inline constexpr std::uint32_t extra_receives = 9;
/// During a switch both sets are posted.
constexpr std::size_t max_posted_receives(std::uint16_t window) noexcept {
  return std::size_t{window} + extra_receives + small_receives.count;
}

inline constexpr std::size_t max_open_offers = 4;
inline constexpr std::size_t max_open_answers = 4;
inline constexpr std::uint32_t max_grant_size = 4U << 20;
/// A WRITTEN follows each so many bytes, so that both ends see a slow transfer move: at 10 kB/s it
/// comes within the default `send_timeout`.
inline constexpr std::uint32_t bytes_per_written = 256U << 10;

/// The private data of both the request and the reply. It describes what its sender can receive.
struct Hello {
  static constexpr std::size_t wire_size = 24;
  static constexpr std::uint16_t min_window = 8;
  static constexpr std::uint16_t max_window = 4096;
  static constexpr std::uint32_t min_frame_size = 64;
  static constexpr std::uint32_t max_frame_size = 1U << 20;

  /// Small messages that may wait for the program, in units of `frame_size`; a multiple of 4.
  std::uint16_t window = 0;
  /// The most payload in one frame. The smaller of the two ends' values holds.
  std::uint32_t frame_size = 0;
  /// Larger messages must be offered, as must those of more than half a window.
  std::uint32_t max_eager_size = 0;
  std::uint64_t max_message_size = 0;

  friend bool operator==(const Hello&, const Hello&) = default;
};

std::array<std::byte, Hello::wire_size> encode(const Hello& hello) noexcept;
/// Throws a `Violation` unless `bytes`, however few, begin as a hello does.
void check_hello_magic(std::span<const std::byte> bytes);
/// Throws a `Violation`. Bytes after the hello are padding.
Hello decode_hello(std::span<const std::byte> bytes);

/// What two hellos mean for the messages of one direction.
struct Terms {
  Terms(const Hello& sender, const Hello& receiver) noexcept;

  /// What a small message takes of the window.
  [[nodiscard]] std::uint16_t units_for(std::uint32_t size) const noexcept {
    return static_cast<std::uint16_t>(size <= frame_size ? 1 : (size - 1) / frame_size + 1);
  }

  std::uint32_t frame_size;
  std::uint32_t max_eager_size;
  std::uint64_t max_message_size;
};

enum class Kind : std::uint8_t {
  first = 1,
  more,
  offer,
  piece,
  grant,
  pull,
  written,
  skip,
  withdraw,
  end,
  credit,
  resize,
  filler,
};

/// The flag of FIRST and OFFER: the small message before it was cancelled part of the way.
inline constexpr std::uint8_t voids_partial = 1;

/// The flags of END.
inline constexpr std::uint8_t sends_no_more = 1;
inline constexpr std::uint8_t receives_no_more = 2;

/// The start of every frame.
struct Header {
  Kind kind;
  std::uint8_t flags;
  /// How many units of the window, and how many frames, the other end may have used in all.
  boost::endian::big_uint16_t window_limit;
  boost::endian::big_uint16_t frame_limit;
  boost::endian::big_uint16_t reserved;
  boost::endian::big_uint32_t number;
  boost::endian::big_uint32_t length;
};
static_assert(sizeof(Header) == 16);

struct OfferBody {
  boost::endian::big_uint64_t size;
};

struct GrantBody {
  boost::endian::big_uint64_t address;
  boost::endian::big_uint32_t key;
};
static_assert(sizeof(GrantBody) == 12);

/// Whether offer `number` came before offer `other`. The numbers wrap.
constexpr bool precedes(std::uint32_t number, std::uint32_t other) noexcept {
  return static_cast<std::int32_t>(number - other) < 0;
}

}  // namespace asio_rdma::detail::messages
