#include <asio_rdma/remote_buffer.hpp>
#include <boost/endian/conversion.hpp>
#include <limits>

#include "verbs/failure.hpp"

namespace asio_rdma {
namespace {

constexpr std::size_t size_offset = 8;
constexpr std::size_t key_offset = 16;

}  // namespace

RemoteBuffer RemoteBuffer::slice(std::uint64_t offset, std::uint64_t length) const {
  // The fields may come from a peer, so not even the address is trusted not to wrap.
  if (offset > size || length > size - offset ||
      offset + length > std::numeric_limits<std::uint64_t>::max() - address) {
    throw verbs::Failure(error::out_of_bounds, "a slice of " + std::to_string(length) +
                                                   " bytes at offset " + std::to_string(offset) +
                                                   " of " + std::to_string(size));
  }
  return {address + offset, length, key};
}

RemoteBuffer RemoteBuffer::slice(std::uint64_t offset, std::uint64_t length,
                                 error_code& error) const {
  return verbs::capture(error, [&] { return slice(offset, length); });
}

std::array<std::byte, RemoteBuffer::wire_size> RemoteBuffer::to_bytes() const noexcept {
  std::array<std::byte, wire_size> bytes{};
  auto* out = reinterpret_cast<unsigned char*>(bytes.data());
  boost::endian::store_big_u64(out, address);
  boost::endian::store_big_u64(out + size_offset, size);
  boost::endian::store_big_u32(out + key_offset, key);
  return bytes;
}

RemoteBuffer RemoteBuffer::from_bytes(asio::const_buffer bytes) {
  if (bytes.size() < wire_size) {
    throw verbs::Failure(asio::error::message_size, "a RemoteBuffer takes 20 bytes, and only " +
                                                        std::to_string(bytes.size()) + " came");
  }
  const auto* in = static_cast<const unsigned char*>(bytes.data());
  return {boost::endian::load_big_u64(in), boost::endian::load_big_u64(in + size_offset),
          boost::endian::load_big_u32(in + key_offset)};
}

RemoteBuffer RemoteBuffer::from_bytes(asio::const_buffer bytes, error_code& error) {
  return verbs::capture(error, [&] { return from_bytes(bytes); });
}

}  // namespace asio_rdma
