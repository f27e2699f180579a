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

inline constexpr std::uint16_t control_window = 8;
/// For the frames that need no credit: at most 7 CREDIT and 2 END are ever unread.
inline constexpr std::size_t spare_receives = 9;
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

  /// Data credits; a multiple of 4.
  std::uint16_t window = 0;
  /// The most payload in one frame. The smaller of the two ends' values holds.
  std::uint32_t frame_size = 0;
  /// Larger messages must be offered, as must those of more than half a window of frames.
  std::uint32_t max_eager_size = 0;
  std::uint64_t max_message_size = 0;

  [[nodiscard]] std::size_t receive_count() const noexcept {
    return std::size_t{window} + control_window + spare_receives;
  }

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

  std::uint32_t frame_size;
  std::uint32_t max_eager_size;
  std::uint64_t max_message_size;
};

enum class Kind : std::uint8_t {
  // Each costs a data credit.
  first = 1,
  more,
  offer,
  piece,
  // Each costs a control credit.
  grant,
  pull,
  written,
  skip,
  withdraw,
  // These cost nothing.
  end,
  credit,
};

constexpr bool is_data(Kind kind) noexcept { return kind <= Kind::piece; }
constexpr bool is_control(Kind kind) noexcept { return !is_data(kind) && kind < Kind::end; }

/// The flags of END.
inline constexpr std::uint8_t sends_no_more = 1;
inline constexpr std::uint8_t receives_no_more = 2;

/// The start of every frame.
struct Header {
  Kind kind;
  std::uint8_t flags;
  /// How many frames of each class the other end may have sent in all, modulo 65,536.
  boost::endian::big_uint16_t data_limit;
  boost::endian::big_uint16_t control_limit;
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
