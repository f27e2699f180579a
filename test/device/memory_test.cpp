#include <sys/mman.h>

#include <bit>
#include <random>

#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

std::uint64_t word_in(const MemoryRegion& region) {
  std::uint64_t word = 0;
  asio::buffer_copy(asio::buffer(&word, sizeof word), region.buffer());
  return word;
}

/// iWARP cannot say why the peer ended a connection, and reports a write before the peer sees it.
void check_refused(Pair& pair, const Sized& attempt) {
  const Outcome<> ended;
  pair.client.async_wait_disconnect(ended);
  // After a read that succeeded no end would come.
  REQUIRE(pair.client.statistics().bytes_read == 0);
  pair.await(ended);
  if (!on_iwarp()) CHECK(attempt.error() == error::remote_access);
  CHECK_CONTAINS(pair.client.diagnostic(), "key");
  CHECK(pair.send(pair.client, {}).error() != success);
}

/// Random pieces of `memory`, some of them empty, that together are all of it.
std::vector<asio::mutable_buffer> cut_up(asio::mutable_buffer memory, std::mt19937& random) {
  std::vector<asio::mutable_buffer> pieces;
  const std::size_t longest = std::size_t{4} << random() % 16;
  while (memory.size() != 0) {
    memory += pieces.emplace_back(asio::buffer(memory, random() % longest)).size();
  }
  return pieces;
}

}  // namespace

TEST_CASE("writes and reads of any size move the right bytes, registered or not") {
  Pair pair;
  for (const std::size_t size : {0U, 1U, 64U, 65U, 65537U, (9U << 20) + 5}) {
    for (const bool registered : {false, true}) {
      CAPTURE(size);
      CAPTURE(registered);
      const MemoryRegion remote = MemoryRegion::allocate(pair.server.domain(), size, all_access);
      Bytes source = pattern(size, size);
      Bytes sink(size);
      std::vector<MemoryRegion> regions;
      if (registered) {
        regions.emplace_back(pair.client.domain(), asio::buffer(std::as_const(source)));
        // On iWARP the peer places a read's bytes.
        regions.emplace_back(pair.client.domain(), asio::buffer(sink),
                             on_iwarp() ? Access::remote_write : Access::local);
      }
      const std::uint64_t copied = pair.client.statistics().bytes_copied;
      CHECK(pair.value_of(pair.write(pair.client, asio::buffer(source), remote.remote())) == size);
      CHECK(pair.value_of(pair.read(pair.client, asio::buffer(sink), remote.remote())) == size);
      CHECK((sink == source));
      CHECK((bytes_of(remote.buffer()) == source));
      CHECK((pair.client.statistics().bytes_copied == copied) == (registered || size == 0));
    }
  }
}

TEST_CASE("random sequences over partly registered memory keep every byte in place") {
  constexpr std::size_t most = 200'000;
  std::mt19937 random(7);
  for (int round = 0; round < 40; ++round) {
    CAPTURE(round);
    Pair pair({.send_depth = 1 + random() % 8,
               .receive_depth = 1,
               .receive_buffer_size = most,
               .tuning = {.max_segments = 1 + random() % 6}});
    const std::size_t size = random() % (round % 2 == 0 ? 300 : most);
    const Bytes expected = pattern(size, static_cast<std::size_t>(round));
    Bytes local = expected;
    auto pieces = cut_up(asio::buffer(local), random);
    if (pieces.size() > 200)
      pieces = {asio::buffer(local, size / 2), asio::buffer(local) + size / 2};
    std::vector<MemoryRegion> regions;
    for (const asio::mutable_buffer& piece : pieces) {
      if (random() % 3 == 0) continue;
      regions.emplace_back(pair.client.domain(), piece,
                           random() % 2 == 0 ? Access::local : Access::remote_write);
    }
    const MemoryRegion remote = MemoryRegion::allocate(pair.server.domain(), size, all_access);

    const std::array<Sized, 3> steps;
    pair.client.async_write(pieces, remote.remote(), steps[0]);
    pair.client.async_send(pieces, steps[1]);
    CHECK(pair.value_of(steps[0]) == size);
    CHECK(pair.value_of(steps[1]) == size);
    CHECK((bytes_of(pair.value_of(pair.receive(pair.server)).data()) == expected));
    std::fill(local.begin(), local.end(), 0);
    pair.client.async_read(pieces, remote.remote(), steps[2]);
    CHECK(pair.value_of(steps[2]) == size);
    CHECK((local == expected));
  }
}

TEST_CASE("operations beyond the queue's depth wait, and all complete in the order begun") {
  constexpr std::size_t count = 2000;
  Pair pair({.send_depth = 20});
  const Bytes bytes = pattern(count * 100);
  const MemoryRegion remote =
      MemoryRegion::allocate(pair.server.domain(), bytes.size(), all_access);
  const MemoryRegion sink = MemoryRegion::allocate(pair.client.domain(), 100, all_access);
  const std::vector<Sized> outcomes(count);
  const Sized refused;
  for (std::size_t index = 0; index < count; ++index) {
    const RemoteBuffer part = remote.remote().slice(index * 100, 100);
    if (index == 1000) pair.client.async_write(asio::buffer(bytes), part, refused);
    if (index % 7 == 3) {
      pair.client.async_read(sink.buffer(), part, outcomes[index]);
    } else {
      pair.client.async_write(asio::buffer(&bytes[index * 100], 100), part, outcomes[index]);
    }
  }
  CHECK(pair.client.statistics().posted_operations == 20);
  CHECK(pair.client.statistics().waiting_operations == count + 1 - 20);

  pair.await(outcomes.back());
  CHECK(refused.error() == error::out_of_bounds);
  CHECK(refused.rank() == outcomes[999].rank() + 1);
  for (std::size_t index = 1; index < count; ++index) {
    REQUIRE(outcomes[index].error() == success);
    REQUIRE(outcomes[index].rank() > outcomes[index - 1].rank());
  }
  Bytes back(100);
  REQUIRE(pair.read(pair.client, asio::buffer(back), remote.remote().slice(100, 100)).result() ==
          100);
  CHECK(back == bytes_of(asio::buffer(&bytes[100], 100)));
}

TEST_CASE("a fenced send carries what an earlier read has fetched") {
  Pair pair({.receive_buffer_size = 100'000});
  for (const std::size_t size : {16U, 100'000U}) {
    const MemoryRegion remote = region_with(pair.server.domain(), pattern(size));
    Bytes local(size);
    pair.client.async_read(asio::buffer(local), remote.remote(), Sized());
    REQUIRE(pair.send(pair.client, asio::buffer(local), {.fence = true}).error() == success);
    CHECK((bytes_of(pair.value_of(pair.receive(pair.server)).data()) == pattern(size)));
  }
}

TEST_CASE("atomics give the value before, and refuse a misaligned or short word locally") {
  if (device_lacks("atomics", rdma_device().limits().atomics)) return;
  Pair pair;
  const MemoryRegion counter = MemoryRegion::allocate(pair.server.domain(), 16, all_access);
  const std::vector<Outcome<std::uint64_t>> adds(1000);
  for (const auto& add : adds) pair.client.async_fetch_add(counter.remote(), 3, add);
  for (std::size_t index = 0; index < adds.size(); ++index) {
    REQUIRE(pair.value_of(adds[index]) == 3 * index);
  }

  const std::array<Outcome<std::uint64_t>, 4> steps;
  pair.client.async_compare_swap(counter.remote(), 1, 9, steps[0]);
  pair.client.async_compare_swap(counter.remote(), 3000, 0x0102030405060708, steps[1]);
  pair.client.async_fetch_add(counter.remote().slice(4, 8), 1, steps[2]);
  pair.client.async_fetch_add(counter.remote().slice(0, 7), 1, steps[3]);
  CHECK(pair.value_of(steps[0]) == 3000);
  CHECK(pair.value_of(steps[1]) == 3000);
  CHECK(pair.await(steps[2]).error() == error::misaligned_atomic);
  CHECK(pair.await(steps[3]).error() == error::out_of_bounds);
  CHECK(word_in(counter) == 0x0102030405060708);
  pair.check_usable();
}

TEST_CASE("what the device lacks is refused, and the connection stays usable") {
  Pair pair;
  const MemoryRegion word = MemoryRegion::allocate(pair.server.domain(), 8, all_access);
  const DeviceLimits limits = pair.client.device().limits();
  const auto expected = [](bool supported) {
    return supported ? success : asio::error::operation_not_supported;
  };
  const Outcome<std::uint64_t> added;
  pair.client.async_fetch_add(word.remote(), 1, added);
  CHECK(pair.await(added).error() == expected(limits.atomics));
  CHECK(pair.send(pair.client, {}, {.immediate = 1}).error() == expected(limits.immediate_data));
  if (limits.immediate_data) pair.receive(pair.server);
  pair.check_usable();
}

TEST_CASE("require_registered refuses what would be copied, and harms nothing") {
  Pair pair({.require_registered = true}, {});
  Bytes bytes = pattern(8);
  const MemoryRegion remote = MemoryRegion::allocate(pair.server.domain(), 8, all_access);
  CHECK(pair.send(pair.client, asio::buffer(bytes)).error() == error::not_registered);
  {
    const MemoryRegion elsewhere(ProtectionDomain(pair.client.device()), asio::buffer(bytes));
    CHECK(pair.send(pair.client, asio::buffer(bytes)).error() == error::not_registered);
    const MemoryRegion source(pair.client.domain(), asio::buffer(std::as_const(bytes)));
    CHECK(pair.write(pair.client, asio::buffer(bytes), remote.remote()).error() == success);
    CHECK(pair.read(pair.client, asio::buffer(bytes), remote.remote()).error() ==
          error::not_registered);
  }
  CHECK(pair.send(pair.client, asio::buffer(bytes)).error() == error::not_registered);
  CHECK(pair.client.statistics().bytes_copied == 0);
}

TEST_CASE("a peer reaches no memory that was not opened to it") {
  Pair pair;
  const Bytes secret = pattern(64);
  Bytes local(64);
  MemoryRegion region;

  SUBCASE("a write to a local region") {
    region = region_with(pair.server.domain(), secret, Access::local);
    check_refused(pair, pair.write(pair.client, asio::buffer(local), region.remote()));
  }
  SUBCASE("a read of a region that may only be written") {
    if (driver_ignores_read_access()) return;
    region = region_with(pair.server.domain(), secret, Access::remote_write);
    check_refused(pair, pair.read(pair.client, asio::buffer(local), region.remote()));
  }
  SUBCASE("the right key from another domain") {
    region = region_with(ProtectionDomain(pair.server.device()), secret);
    check_refused(pair, pair.read(pair.client, asio::buffer(local), region.remote()));
  }
  SUBCASE("beyond the end") {
    region = region_with(pair.server.domain(), secret);
    RemoteBuffer shifted = region.remote();
    ++shifted.address;
    check_refused(pair, pair.write(pair.client, asio::buffer(local), shifted));
  }
  SUBCASE("after the region's end") {
    region = region_with(pair.server.domain(), secret, Access::local);
    const RemoteBuffer stale =
        MemoryRegion(pair.server.domain(), region.buffer(), all_access).remote();
    check_refused(pair, pair.write(pair.client, asio::buffer(local), stale));
  }
  CHECK(bytes_of(region.buffer()) == secret);
  CHECK(local == Bytes(64));
}

TEST_CASE("an error belongs to its own operation and those after it, not to earlier ones") {
  if (transport_lacks("an error for a refused write")) return;
  Pair pair;
  const MemoryRegion remote = MemoryRegion::allocate(pair.server.domain(), 8, all_access);
  RemoteBuffer wrong = remote.remote();
  wrong.key ^= 0x5500;
  const std::array<Sized, 5> writes;
  for (std::size_t index = 0; index < writes.size(); ++index) {
    pair.client.async_write(asio::buffer("12345678", 8), index == 2 ? wrong : remote.remote(),
                            writes[index]);
  }
  for (std::size_t index = 0; index < writes.size(); ++index) {
    CHECK(pair.await(writes[index]).error() == (index < 2 ? success : error::remote_access));
  }
  CHECK_CONTAINS(pair.client.diagnostic(), "key " + std::to_string(wrong.key));
}

TEST_CASE("a read-only mapping can be registered, sent and read, but not opened for writing") {
  Pair pair;
  void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const asio::const_buffer memory(page, 4096);
  {
    const MemoryRegion region(pair.server.domain(), memory, Access::remote_read);
    Bytes sink = pattern(4096);
    CHECK(pair.read(pair.client, asio::buffer(sink), region.remote()).error() == success);
    CHECK(sink == Bytes(4096));
    CHECK(pair.send(pair.server, memory).error() == success);
    CHECK(pair.server.statistics().bytes_copied == 0);
  }
  error_code error;
  const MemoryRegion writable(pair.server.domain(), memory, Access::remote_write, error);
  CHECK(error == asio::error::invalid_argument);
  CHECK(writable.remote() == RemoteBuffer());
  munmap(page, 4096);
}

TEST_CASE("ends with any two read depths agree, and depth 0 fails at once") {
  const std::size_t most = std::bit_floor(rdma_device().limits().max_read_depth);
  for (const std::size_t client_depth : {0U, 1U, 16U, 128U}) {
    for (const std::size_t server_depth : {0U, 1U, 16U, 128U}) {
      CAPTURE(client_depth);
      CAPTURE(server_depth);
      Pair pair({.send_depth = 200, .read_depth = client_depth},
                {.send_depth = 200, .read_depth = server_depth});
      pair.check_usable();
      const MemoryRegion source = region_with(pair.server.domain(), pattern(32));
      for (const auto& [end, own] :
           {std::pair{&pair.client, client_depth}, std::pair{&pair.server, server_depth}}) {
        // On iWARP every end serves at least one.
        const std::size_t other = client_depth + server_depth - own;
        const std::size_t agreed = std::min(own, std::max<std::size_t>(other, on_iwarp() ? 1 : 0));
        // Not every iWARP driver tells an end the other's depth.
        const bool may_be_untold = on_iwarp() && !end->device().is_emulated();
        const std::size_t granted = end->limits().read_depth;
        CHECK(granted >= std::min(agreed, most));
        CHECK(granted <= std::min(may_be_untold ? own : agreed, most));

        const MemoryRegion sink = region_with(end->domain(), Bytes(32));
        const std::vector<Sized> reads(200);
        for (const Sized& read : reads) end->async_read(sink.buffer(), source.remote(), read);
        CHECK(pair.await(reads.back()).error() ==
              (agreed == 0 ? asio::error::operation_not_supported : success));
        CHECK(bytes_of(sink.buffer()) == (agreed == 0 ? Bytes(32) : pattern(32)));
      }
    }
  }
}

}  // namespace asio_rdma::test
