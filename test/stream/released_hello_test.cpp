// The hello of rsocket's version 1, as it is on the wire in a request and in a reply. Released
// programs speak it, so a test here is never adapted to the code.

#include <bit>
#include <cstring>

#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

constexpr std::uint8_t byte_order_flag = std::endian::native == std::endian::big ? 1 : 0;

/// The hello of a stream with the default options, with zeros for its addresses and keys.
Bytes released_hello() {
  // clang-format off
  return {1, byte_order_flag, 1, 0, 0, 0, 0, 0,                // Version, flags, 256 credits
          0, 0, 0, 0, 0, 0, 0, 0,   0, 0, 0, 0,   0, 0, 0, 2,   // The table has 2 slots
          0, 0, 0, 0, 0, 0, 0, 0,   0, 0, 0, 0,   0, 2, 0, 0};  // The first piece has 128 KiB
  // clang-format on
}

void check_is_released_hello(const PrivateData& data) {
  Bytes hello = bytes_of(data);
  REQUIRE(hello.size() >= 40);
  for (const std::ptrdiff_t piece : {8, 24}) std::fill_n(hello.begin() + piece, 12, 0);
  Bytes expected = released_hello();
  expected.resize(hello.size());  // InfiniBand and RoCE pad with zeros.
  CHECK(hello == expected);
}

/// A peer's hello that offers `memory`: 32 bytes of table, and then the first piece.
Bytes released_hello_for(const MemoryRegion& memory) {
  Bytes hello = released_hello();
  for (const auto& [piece, offset] : {std::pair{8U, 0U}, std::pair{24U, 32U}}) {
    const auto remote = memory.remote().slice(offset, 0).to_bytes();
    std::memcpy(&hello[piece], &remote[0], 8);
    std::memcpy(&hello[piece + 8], &remote[16], 4);
  }
  return hello;
}

MemoryRegion memory_for_hello() {
  return MemoryRegion::allocate(rdma_device().default_domain(), 32 + (128 << 10), all_access);
}

}  // namespace

TEST_CASE_FIXTURE(Bed, "a client sends the released hello, and writes where such a reply says" *
                           only_rdma) {
  const MemoryRegion memory = memory_for_hello();
  Acceptor acceptor(io, {rdma_address(), 0}, {.private_data = released_hello_for(memory)});
  const Outcome<Connection> accepted;
  acceptor.async_accept(accepted);
  Stream stream(io);
  const Outcome<> connected;
  stream.async_connect(acceptor.local_endpoint(), connected);
  value_of(connected);
  Connection peer = value_of(accepted);
  check_is_released_hello(peer.peer_private_data());

  CHECK(value_of(Streams::start_write(stream, asio::buffer("hello", 5))) == 5);
  while (text_of(asio::buffer(memory.buffer() + 32, 5)) != "hello") value_of(receive(peer));
}

TEST_CASE_FIXTURE(Bed, "a server takes the released hello, and replies with one" * only_rdma) {
  const MemoryRegion memory = memory_for_hello();
  StreamAcceptor acceptor(io, {rdma_address(), 0});
  const Outcome<Stream> accepted;
  acceptor.async_accept(accepted);
  const Connection peer =
      value_of(connect(acceptor.local_endpoint(), {.private_data = released_hello_for(memory)}));
  check_is_released_hello(peer.peer_private_data());
  CHECK(value_of(accepted).is_open());
}

}  // namespace asio_rdma::test
