// Transfers that Soft-iWARP's driver gets wrong, unless the library steers around it.

#include "faults/server.hpp"

namespace asio_rdma::test {

TEST_CASE("both ends can keep more reads pending than read_depth") {
  constexpr std::size_t size = 4096;
  constexpr std::size_t count = 64;
  Link link;
  const ConnectionOptions options{.read_depth = 4, .send_timeout = 10s};
  Pair pair(options, options, Link::path());
  pair.check_usable();
  link.impair("delay 1ms");

  const std::array<Connection*, 2> ends{&pair.client, &pair.server};
  std::array<MemoryRegion, 2> sources;
  std::array<MemoryRegion, 2> sinks;
  const std::array<std::array<Sized, count>, 2> reads;
  for (const std::size_t end : {0U, 1U}) {
    sources[end] = region_with(ends[end]->domain(), pattern(count * size, end));
    sinks[end] = region_with(ends[end]->domain(), Bytes(count * size));
  }
  for (std::size_t number = 0; number < count; ++number) {
    for (const std::size_t end : {0U, 1U}) {
      ends[end]->async_read(asio::buffer(sinks[end].buffer() + number * size, size),
                            sources[1 - end].remote().slice(number * size, size),
                            reads[end][number]);
    }
  }
  for (const std::size_t end : {0U, 1U}) {
    for (const Sized& each : reads[end]) REQUIRE(pair.await(each).error() == success);
    CHECK((bytes_of(sinks[end].buffer()) == pattern(count * size, 1 - end)));
  }
}

TEST_CASE("a read of no bytes succeeds while the peer is transmitting") {
  constexpr std::size_t size = 1 << 20;
  Pair pair;
  pair.check_usable();
  const MemoryRegion near = region_with(pair.client.domain(), Bytes(size));
  const MemoryRegion far = region_with(pair.server.domain(), pattern(size));
  for (int round = 0; round < 3; ++round) {
    const std::array<Sized, 4> writes;
    for (const Sized& each : writes) pair.server.async_write(far.buffer(), near.remote(), each);
    // Long reads keep the peer's transmitter busy too.
    pair.client.async_read(near.buffer(), far.remote(), Sized());
    const std::array<Sized, 4> empty_reads;
    for (const Sized& each : empty_reads) {
      pair.client.async_read(asio::mutable_buffer(), far.remote(), each);
    }
    for (const Sized& each : empty_reads) CHECK(pair.value_of(each) == 0);
    for (const Sized& each : writes) CHECK(pair.value_of(each) == size);
  }
  pair.check_usable();
}

TEST_CASE("a few bytes across a page boundary arrive intact, also behind a long write") {
  constexpr std::size_t size = 1 << 20;
  constexpr std::size_t page = 4096;
  const Bytes bytes = pattern(size);
  Pair pair({.tuning = {.max_inline_size = 0, .max_segments = 1}}, {});
  const MemoryRegion near = region_with(pair.client.domain(), bytes);
  const MemoryRegion far = region_with(pair.server.domain(), Bytes(size + page));
  REQUIRE(reinterpret_cast<std::uintptr_t>(near.buffer().data()) % page == 0);
  for (const std::size_t before : {1U, 20U}) {
    CAPTURE(before);
    const asio::const_buffer few = asio::buffer(near.buffer() + (page - before), 32);
    // The driver's own thread sends whatever waits behind this.
    pair.client.async_write(near.buffer(), far.remote(), Sized());
    pair.client.async_write(few, far.remote().slice(size, 32), Sized());
    pair.client.async_write(std::array{few, few}, far.remote().slice(size + 32, 64), Sized());
    pair.client.async_send(few, Sized());
    CHECK(bytes_of(pair.value_of(pair.receive(pair.server)).data()) == bytes_of(few));
    for (const std::size_t offset : {size, size + 32, size + 64, page - before}) {
      Bytes fetched(32);
      pair.value_of(pair.read(pair.client, asio::buffer(fetched), far.remote().slice(offset, 32)));
      CHECK(fetched == bytes_of(few));
    }
  }
}

}  // namespace asio_rdma::test
