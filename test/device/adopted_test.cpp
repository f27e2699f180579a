// A path that touches adopted memory ends these tests with a segmentation fault.

#include "support/device_memory.hpp"
#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

using Sequence = std::vector<asio::mutable_buffer>;

constexpr std::size_t adopted_size = 512 << 10;

struct AdoptingPair : Pair {
  template <class Start>
  error_code error_of(Start start) {
    const Sized outcome;
    start(outcome);
    return await(outcome).error();
  }

  /// `count` buffers of `size` bytes, with gaps between them.
  [[nodiscard]] Sequence scattered(std::size_t count, std::size_t size) const {
    Sequence buffers;
    for (std::size_t index = 0; index < count; ++index) {
      buffers.push_back(gpu.part(2 * index * size, size));
    }
    return buffers;
  }

  [[nodiscard]] Bytes contents_of(const Sequence& buffers) const {
    Bytes all;
    for (const asio::const_buffer buffer : buffers) {
      const Bytes bytes = gpu.peek(buffer);
      all.insert(all.end(), bytes.begin(), bytes.end());
    }
    return all;
  }

  void check_sent(const Sequence& buffers) {
    REQUIRE(error_of([&](Sized then) { client.async_send(buffers, then); }) == success);
    CHECK(bytes_of(receive(server).result().data()) == contents_of(buffers));
  }

  DeviceMemory gpu{client.domain(), pattern(adopted_size)};
};

}  // namespace

TEST_CASE_FIXTURE(AdoptingPair, "adopted memory is sent from its region, however small it is") {
  for (const std::size_t size : {1UL, 64UL, 65UL, 4096UL}) check_sent(scattered(1, size));
  check_sent(scattered(3, 8));
  check_sent(scattered(client.limits().max_segments, 500));
  CHECK(client.statistics().bytes_copied == 0);

  Bytes header = pattern(8, 1);
  check_sent({asio::buffer(header), gpu.part(0, 8)});
  check_sent({gpu.part(0, 1000), asio::buffer(header), asio::buffer(header), asio::buffer(header),
              asio::buffer(header), asio::buffer(header)});
  CHECK(client.statistics().bytes_copied == 6 * header.size());
}

TEST_CASE_FIXTURE(AdoptingPair, "adopted memory is written from and read into, in any shape") {
  Bytes header(8);
  Sequence mixed = scattered(9, 3);
  mixed.insert(mixed.begin() + 4, asio::buffer(header));
  std::size_t seed = 0;
  for (const Sequence& buffers :
       {scattered(1, 1), scattered(1, 64), scattered(2, 8), scattered(1, adopted_size),
        scattered(40, 1), scattered(40, 3000), mixed}) {
    const std::size_t size = asio::buffer_size(buffers);
    const MemoryRegion remote = region_with(server.domain(), pattern(size, ++seed));
    REQUIRE(error_of([&](Sized then) { client.async_read(buffers, remote.remote(), then); }) ==
            success);
    CHECK(contents_of(buffers) == pattern(size, seed));

    const MemoryRegion target = region_with(server.domain(), Bytes(size));
    REQUIRE(error_of([&](Sized then) { client.async_write(buffers, target.remote(), then); }) ==
            success);
    check_usable();
    CHECK(bytes_of(target.buffer()) == pattern(size, seed));
  }
}

TEST_CASE_FIXTURE(AdoptingPair, "a peer reads and writes adopted memory") {
  check_usable();
  const RemoteBuffer remote = gpu.region.remote(gpu.part(5000, 9000));
  Bytes fetched(9000);
  CHECK(write(server, asio::buffer(pattern(9000, 7)), remote).error() == success);
  CHECK(read(server, asio::buffer(fetched), remote).error() == success);
  CHECK(fetched == pattern(9000, 7));
  CHECK(gpu.peek(gpu.part(5000, 9000)) == fetched);
}

TEST_CASE_FIXTURE(AdoptingPair, "a transfer that would copy adopted memory fails, with no effect") {
  const MemoryRegion target = region_with(server.domain(), Bytes(4096));
  const auto check_refused = [&](const Sequence& buffers, const char* cause) {
    CHECK(error_of([&](Sized then) { client.async_send(buffers, then); }) == error::adopted_memory);
    CHECK_CONTAINS(client.diagnostic(), cause);
  };
  check_refused(scattered(client.limits().max_segments + 1, 1), "max_segments");
  check_refused(scattered(client.limits().max_segments + 1, 200), "max_segments");
  if (!on_iwarp()) {
    CHECK(error_of([&](Sized then) {
            client.async_write(scattered(20, 8), target.remote(), {.immediate = 1}, then);
          }) == error::adopted_memory);
  }

  const ProtectionDomain other_domain(client.device());
  const DeviceMemory foreign(other_domain, pattern(4096));
  gpu.region = MemoryRegion::adopt(client.domain(), gpu.registration, gpu.part(0, 1000));
  Bytes first = pattern(300, 1);
  for (const asio::mutable_buffer buffer :
       {foreign.part(0, 8), foreign.part(0, 2000), gpu.part(999, 2), gpu.part(500, 2000)}) {
    for (const Sequence& buffers : {Sequence{buffer}, Sequence{asio::buffer(first), buffer}}) {
      check_refused(buffers, "domain");
      CHECK(error_of([&](Sized then) { client.async_write(buffers, target.remote(), then); }) ==
            error::adopted_memory);
      CHECK(error_of([&](Sized then) { client.async_read(buffers, target.remote(), then); }) ==
            error::adopted_memory);
    }
  }
  check_usable();
  CHECK(bytes_of(target.buffer()) == Bytes(4096));
  CHECK(first == pattern(300, 1));
}

TEST_CASE_FIXTURE(AdoptingPair, "async_receive into adopted memory fails, and the message stays") {
  Bytes room(4);
  const auto check_refused = [&] {
    for (const Sequence& buffers :
         {scattered(1, 100), Sequence{asio::buffer(room), gpu.part(0, 96)}}) {
      CHECK(error_of([&](Sized then) { server.async_receive(buffers, then); }) ==
            error::adopted_memory);
    }
  };
  check_refused();
  send(client, asio::buffer(pattern(100)));
  check_refused();
  CHECK(bytes_of(receive(server).result().data()) == pattern(100));
}

TEST_CASE_FIXTURE(Bed, "a datagram is sent from adopted memory, unless that needs a copy") {
  if (lacks_datagrams()) return;
  const ProtectionDomain domain = rdma_device().default_domain();
  const DeviceMemory gpu(domain, pattern(4096));
  DatagramSocket socket(io, {rdma_address(), 0});
  const Outcome<DatagramPeer> resolved;
  socket.async_resolve(socket.local_endpoint(), resolved);
  const DatagramPeer self = value_of(resolved);

  const Sized refused;
  socket.async_send_to(Sequence(20, gpu.part(0, 2)), self, refused);
  CHECK(await(refused).error() == error::adopted_memory);
  for (const std::size_t size : {8UL, 1000UL}) {
    const Sized sent;
    const Outcome<Datagram> received;
    socket.async_send_to(gpu.part(0, size), self, sent);
    socket.async_receive_message(received);
    CHECK(value_of(sent) == size);
    CHECK(bytes_of(value_of(received).data()) == pattern(size));
  }
}

TEST_CASE_FIXTURE(Streams, "a stream refuses adopted memory, and loses no byte") {
  const ProtectionDomain domain = rdma_device().default_domain();
  const DeviceMemory gpu(domain, pattern(adopted_size));
  REQUIRE(write_all(client, asio::buffer(pattern(10, 3))) == success);
  Bytes first(4);
  for (const Sequence& buffers : {Sequence{gpu.part(0, 8)}, Sequence{gpu.part(0, adopted_size)},
                                  Sequence{asio::buffer(first), gpu.part(0, 8)}}) {
    const Sized written;
    const Sized filled;
    client.async_write_some(buffers, written);
    server.async_read_some(buffers, filled);
    CHECK(await(written).error() == error::adopted_memory);
    CHECK(await(filled).error() == error::adopted_memory);
    CHECK(written.result() + filled.result() == 0);
  }
  CHECK(read_up_to(server, 10).bytes == pattern(10, 3));
  check_usable();
}

TEST_CASE("adopt checks the registration, and leaves it to the caller") {
  Pair pair;
  const ProtectionDomain domain = pair.client.domain();
  Bytes bytes = pattern(1000);
  ibv_mr* registration = ibv_reg_mr(domain.native_handle(), bytes.data(), bytes.size(),
                                    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
  REQUIRE(registration != nullptr);
  const auto check_refused = [](const char* cause, auto... arguments) {
    const Thrown thrown = thrown_by([&] { return MemoryRegion::adopt(arguments...); });
    CHECK(thrown.code == asio::error::invalid_argument);
    CHECK_CONTAINS(thrown.what, cause);
    error_code error;
    CHECK(MemoryRegion::adopt(arguments..., error).native_handle() == nullptr);
    CHECK(error == thrown.code);
  };
  check_refused("null", domain, nullptr);
  check_refused("another protection domain", ProtectionDomain(domain.device()), registration);
  check_refused("longer than", domain, registration, asio::buffer(bytes.data(), 1001));
  check_refused("iova", domain, registration, asio::mutable_buffer(nullptr, 8));
  // As libibverbs describes a dma-buf that is registered from an offset.
  ibv_mr from_offset = *registration;
  from_offset.addr = reinterpret_cast<void*>(0x2000);  // NOLINT(performance-no-int-to-ptr)
  check_refused("iova", domain, &from_offset);

  const RemoteBuffer remote = MemoryRegion::adopt(domain, registration).remote();
  pair.check_usable();
  Bytes fetched(1000);
  CHECK(pair.read(pair.server, asio::buffer(fetched), remote).error() == success);
  CHECK(fetched == bytes);
  // Without its region the memory is ordinary again.
  pair.send(pair.client, asio::buffer(pattern(1000, 1)));
  const Sized received;
  pair.server.async_receive(asio::buffer(bytes), received);
  CHECK(pair.value_of(received) == 1000);
  CHECK(ibv_dereg_mr(registration) == 0);
}

TEST_CASE("memory that is registered at another address, as a dma-buf is, is adopted there") {
  if (transport_lacks("an iova other than the address, in its software driver")) return;
  Pair pair;
  const ProtectionDomain domain = pair.client.domain();
  const MemoryRegion pages = region_with(domain, pattern(4096));
  void* nowhere = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ibv_mr* registration = ibv_reg_mr_iova(domain.native_handle(), pages.buffer().data(), 4096,
                                         reinterpret_cast<std::uintptr_t>(nowhere), 0);
  REQUIRE(registration != nullptr);
  {
    const MemoryRegion region = MemoryRegion::adopt(domain, registration, {nowhere, 4096});
    CHECK(pair.send(pair.client, asio::buffer(region.buffer(), 8)).error() == success);
    CHECK(bytes_of(pair.receive(pair.server).result().data()) == pattern(8));
  }
  CHECK(ibv_dereg_mr(registration) == 0);
  munmap(nowhere, 4096);
}

}  // namespace asio_rdma::test
