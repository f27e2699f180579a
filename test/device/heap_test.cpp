#include <algorithm>
#include <cstring>
#include <list>
#include <random>
#include <thread>

#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

using HeapBytes = std::pmr::vector<std::uint8_t>;

constexpr std::size_t mebibyte = std::size_t{1} << 20;

HeapBytes copy_into(RegisteredHeap& heap, const Bytes& bytes) {
  return {bytes.begin(), bytes.end(), &heap};
}

/// Empty if the heap had room.
std::string refusal_of(RegisteredHeap& heap, std::size_t size, std::size_t alignment = 8) {
  try {
    heap.deallocate(heap.allocate(size, alignment), size, alignment);
    return {};
  } catch (const std::bad_alloc& error) {
    return error.what();
  }
}

/// Allocates and frees at random. False if a block was misaligned, or another one overwrote it.
bool churn(RegisteredHeap& heap, unsigned seed) {
  struct Block {
    char* data;
    std::size_t size;
    std::size_t alignment;
    char filling;
  };
  std::mt19937 random(seed);
  std::vector<Block> blocks;
  bool sound = true;
  for (int step = 0; step < 2000 || !blocks.empty(); ++step) {
    if (step < 2000 && blocks.size() <= random() % 50) {
      Block block{nullptr, random() % (1U << random() % 15), std::size_t{1} << random() % 15,
                  static_cast<char>(random())};
      block.data = static_cast<char*>(heap.allocate(block.size, block.alignment));
      std::memset(block.data, block.filling, block.size);
      blocks.push_back(block);
      continue;
    }
    std::swap(blocks[random() % blocks.size()], blocks.back());
    const Block block = blocks.back();
    blocks.pop_back();
    sound = sound && reinterpret_cast<std::uintptr_t>(block.data) % block.alignment == 0 &&
            std::string_view(block.data, block.size) == std::string(block.size, block.filling);
    heap.deallocate(block.data, block.size, block.alignment);
  }
  return sound;
}

}  // namespace

TEST_CASE("what comes from a registered heap moves without a copy") {
  Pair pair({.require_registered = true});
  // iWARP places the bytes of a read as a remote write.
  RegisteredHeap own(pair.client.domain(), 16 * mebibyte,
                     on_iwarp() ? Access::remote_write : Access::local);
  RegisteredHeap exposed(pair.server.domain(), 16 * mebibyte, all_access);
  CHECK(own.pinned_bytes() == 0);
  for (const std::size_t size : {1UL, 100UL, 5000UL, mebibyte + 1}) {
    const HeapBytes source = copy_into(own, pattern(size, size));
    const HeapBytes target(size, &exposed);
    HeapBytes fetched(size, &own);
    const RemoteBuffer remote = exposed.remote(asio::buffer(target));
    CHECK(remote.size == size);
    CHECK(pair.write(pair.client, asio::buffer(source), remote).error() == success);
    CHECK(pair.read(pair.client, asio::buffer(fetched), remote).error() == success);
    CHECK((target == source && fetched == source));
  }
  CHECK(pair.client.statistics().bytes_copied == 0);

  const Bytes outside(8);
  CHECK(thrown_by([&] { return exposed.remote(asio::buffer(outside)); }).code ==
        error::out_of_bounds);
  if (driver_ignores_read_access()) return;
  const HeapBytes closed(8, &own);
  HeapBytes sink(8, &exposed);
  CHECK(pair.read(pair.server, asio::buffer(sink), own.remote(asio::buffer(closed))).error() !=
        success);
}

TEST_CASE("a registered heap uses its slabs again, and releases them at its end") {
  const ProtectionDomain domain = rdma_device().default_domain();
  const std::string before = settled_resources();
  {
    RegisteredHeap heap(domain, 64 * mebibyte);
    const auto use = [&] {
      std::list<HeapBytes> all;
      for (const std::size_t size : {40UL, 900UL, 70'000UL, 2 * mebibyte}) {
        all.emplace_back(&heap).reserve(size);
      }
    };
    use();
    CHECK((heap.pinned_bytes() > 2 * mebibyte && heap.pinned_bytes() <= 4 * mebibyte));
    const std::size_t pinned = heap.pinned_bytes();
    const std::string held = resources_in_use();
    CHECK(held != before);
    for (int round = 0; round < 100; ++round) use();
    CHECK(heap.pinned_bytes() == pinned);
    CHECK(resources_in_use() == held);
  }
  CHECK(resources_in_use() == before);
}

TEST_CASE("a registered heap fills up to its limit, says so, and can then serve any other size") {
  constexpr std::size_t limit = 2 * mebibyte;
  for (const Access access : {Access::local, Access::remote_write}) {
    RegisteredHeap heap(rdma_device().default_domain(), limit, access);
    for (const std::size_t size : {1000UL, limit, 300'000UL, 8192UL}) {
      std::vector<void*> blocks;
      const auto fill = [&] {
        while (blocks.size() * size <= limit) blocks.push_back(heap.allocate(size, 8));
      };
      CHECK_THROWS_AS(fill(), std::bad_alloc);
      CHECK(heap.pinned_bytes() <= limit);
      CHECK(blocks.size() * size > limit * 8 / 10);
      CHECK_CONTAINS(refusal_of(heap, size), "limit of 2097152 bytes");
      for (void* block : blocks) heap.deallocate(block, size, 8);
    }
    for (const std::size_t size : {limit + 1, SIZE_MAX / 2, SIZE_MAX}) {
      CHECK_CONTAINS(refusal_of(heap, size), "raise the limit");
    }
    CHECK_CONTAINS(refusal_of(heap, 1, SIZE_MAX / 2 + 1), "raise the limit");
  }
  RegisteredHeap none(rdma_device().default_domain(), 0);
  CHECK_CONTAINS(refusal_of(none, 1), "limit of 0 bytes");
  CHECK(thrown_by([] { RegisteredHeap(ProtectionDomain(), mebibyte); }).code ==
        asio::error::bad_descriptor);
}

TEST_CASE("a heap that peers can write keeps nothing of its own in the slabs") {
  RegisteredHeap heap(rdma_device().default_domain(), mebibyte, Access::remote_write);
  // The first block begins the only slab.
  void* slab = heap.allocate(16);
  REQUIRE(heap.remote(asio::buffer(slab, mebibyte)).size == heap.pinned_bytes());
  void* other = heap.allocate(16);
  std::memset(slab, 0xff, mebibyte);
  heap.deallocate(other, 16);
  heap.deallocate(slab, 16);
  CHECK(heap.allocate(mebibyte) == slab);
}

TEST_CASE("threads share a registered heap, and get aligned blocks of their own") {
  RegisteredHeap heap(rdma_device().default_domain(), 16 * mebibyte);
  bool other_is_sound = false;
  std::thread other([&] { other_is_sound = churn(heap, 1); });
  CHECK(churn(heap, 2));
  other.join();
  CHECK(other_is_sound);
}

}  // namespace asio_rdma::test
