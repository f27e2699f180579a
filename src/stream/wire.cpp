#include "stream/wire.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cstring>

namespace asio_rdma::detail::rsocket {
namespace {

constexpr std::byte protocol_version{1};
constexpr std::byte big_endian_flag{1};
constexpr std::byte ours_flag{0x80};
constexpr std::size_t credits_offset = 2;
constexpr std::size_t table_offset = 8;
constexpr std::size_t first_piece_offset = 24;

template <class Integer>
Integer reorder(Integer value, std::endian order) noexcept {
  return order == std::endian::native ? value : boost::endian::endian_reverse(value);
}

template <class Integer>
void put(std::byte* to, Integer value, std::endian order) noexcept {
  value = reorder(value, order);
  std::memcpy(to, &value, sizeof value);
}

template <class Integer>
Integer get(const std::byte* from, std::endian order) noexcept {
  Integer value = 0;
  std::memcpy(&value, from, sizeof value);
  return reorder(value, order);
}

bool wraps(std::uint64_t address, std::uint64_t size) noexcept {
  return size > UINT64_MAX - address;
}

}  // namespace

std::array<std::byte, Piece::wire_size> encode(const Piece& piece, std::endian order) noexcept {
  std::array<std::byte, Piece::wire_size> bytes{};
  put(&bytes[0], piece.address, order);
  put(&bytes[8], piece.key, order);
  put(&bytes[12], piece.size, order);
  return bytes;
}

Piece decode_piece(std::span<const std::byte, Piece::wire_size> bytes, std::endian order) noexcept {
  return {get<std::uint64_t>(&bytes[0], order), get<std::uint32_t>(&bytes[8], order),
          get<std::uint32_t>(&bytes[12], order)};
}

void check(const Piece& piece) {
  if (piece.size == 0) throw Violation("it offers an empty piece of its ring");
  if (wraps(piece.address, piece.size)) throw Violation("it offers a piece whose address wraps");
}

std::array<std::byte, Hello::wire_size> encode(const Hello& hello) noexcept {
  std::array<std::byte, Hello::wire_size> bytes{protocol_version};
  if (hello.order == std::endian::big) bytes[1] = big_endian_flag;
  if (hello.is_ours) bytes[1] |= ours_flag;
  put(&bytes[credits_offset], hello.credits, std::endian::big);
  std::copy_n(encode(hello.table, std::endian::big).data(), Piece::wire_size, &bytes[table_offset]);
  std::copy_n(encode(hello.first_piece, std::endian::big).data(), Piece::wire_size,
              &bytes[first_piece_offset]);
  return bytes;
}

Hello decode_hello(std::span<const std::byte> bytes, bool notices_are_sends) {
  // InfiniBand and RoCE pad with zeros, so there no private data at all looks like this too.
  if (std::all_of(bytes.begin(), bytes.end(), [](std::byte each) { return each == std::byte{}; })) {
    throw Violation("it sent no hello");
  }
  if (bytes[0] != protocol_version) {
    throw Violation("its hello has version " + std::to_string(std::to_integer<int>(bytes[0])));
  }
  if (bytes.size() < Hello::wire_size) {
    throw Violation("its hello has " + std::to_string(bytes.size()) + " bytes, not 40");
  }
  const Hello hello{
      .order = (bytes[1] & big_endian_flag) != std::byte{} ? std::endian::big : std::endian::little,
      .credits = get<std::uint16_t>(&bytes[credits_offset], std::endian::big),
      .table = decode_piece(bytes.subspan<table_offset, Piece::wire_size>(), std::endian::big),
      .first_piece =
          decode_piece(bytes.subspan<first_piece_offset, Piece::wire_size>(), std::endian::big),
      .is_ours = (bytes[1] & ours_flag) != std::byte{},
  };
  if (hello.credits < 2) throw Violation("it grants fewer than 2 credits");
  if (hello.table.size < 2 || hello.table.size > Hello::max_slots) {
    throw Violation("its table has " + std::to_string(hello.table.size) + " slots, not 2 to " +
                    std::to_string(Hello::max_slots));
  }
  if (wraps(hello.table.address, hello.table.size * Piece::wire_size)) {
    throw Violation("its table's address wraps");
  }
  check(hello.first_piece);
  // There librdmacm sends notices in its own order, and reads them unswapped.
  if (notices_are_sends && hello.order != std::endian::native) {
    throw Violation("it has another byte order, which does not work on iWARP");
  }
  return hello;
}

}  // namespace asio_rdma::detail::rsocket
