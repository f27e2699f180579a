// The hello of rsocket's version 1, as it is on the wire in a request and in a reply. The layout is
// librdmacm's, and the sizes in it are each end's own choice.

#include <algorithm>
#include <bit>
#include <cstring>

#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

constexpr std::uint8_t byte_order_flag = std::endian::native == std::endian::big ? 1 : 0;

/// A hello with zeros for its addresses and keys.
Bytes rsocket_hello() {
  // clang-format off
  return {1, byte_order_flag, 1, 0, 0, 0, 0, 0,                // Version, flags, 256 credits
          0, 0, 0, 0, 0, 0, 0, 0,   0, 0, 0, 0,   0, 0, 0, 2,   // The table has 2 slots
          0, 0, 0, 0, 0, 0, 0, 0,   0, 0, 0, 0,   0, 2, 0, 0};  // The first piece has 128 KiB
  // clang-format on
}

void check_is_rsocket_hello(const PrivateData& data) {
  Bytes hello = bytes_of(data);
  REQUIRE(hello.size() >= 40);
  // The credits, and each piece's address and size.
  for (const auto& [start, size] : {std::pair{2, 2}, {8, 8}, {20, 4}, {24, 8}, {36, 4}}) {
    CHECK(std::count(hello.begin() + start, hello.begin() + start + size, 0) < size);
  }
  std::fill_n(hello.begin() + 2, 2, 0);
  std::fill_n(hello.begin() + 8, 32, 0);
  Bytes expected{1, byte_order_flag | 0x80};  // librdmacm ignores that flag.
  expected.resize(hello.size());              // InfiniBand and RoCE pad with zeros.
  CHECK(hello == expected);
}

/// A peer's hello that offers `memory`: 32 bytes of table, and then the first piece.
Bytes rsocket_hello_for(const MemoryRegion& memory) {
  Bytes hello = rsocket_hello();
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

TEST_CASE_FIXTURE(Bed, "a client sends rsocket's hello, and writes where such a reply says" *
                           only_rdma) {
  const MemoryRegion memory = memory_for_hello();
  Acceptor acceptor(io, {rdma_address(), 0}, {.private_data = rsocket_hello_for(memory)});
  const Outcome<Connection> accepted;
  acceptor.async_accept(accepted);
  Stream stream(io);
  const Outcome<> connected;
  stream.async_connect(acceptor.local_endpoint(), connected);
  value_of(connected);
  Connection peer = value_of(accepted);
  check_is_rsocket_hello(peer.peer_private_data());

  CHECK(value_of(Streams::start_write(stream, asio::buffer("hello", 5))) == 5);
  while (text_of(asio::buffer(memory.buffer() + 32, 5)) != "hello") value_of(receive(peer));
}

TEST_CASE_FIXTURE(Bed, "a server takes rsocket's hello, and replies with one" * only_rdma) {
  const MemoryRegion memory = memory_for_hello();
  StreamAcceptor acceptor(io, {rdma_address(), 0});
  const Outcome<Stream> accepted;
  acceptor.async_accept(accepted);
  const Connection peer =
      value_of(connect(acceptor.local_endpoint(), {.private_data = rsocket_hello_for(memory)}));
  check_is_rsocket_hello(peer.peer_private_data());
  CHECK(value_of(accepted).is_open());
}

}  // namespace asio_rdma::test
