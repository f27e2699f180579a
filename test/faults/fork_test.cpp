#include <cstdlib>
#include <iostream>

#include "faults/support/child.hpp"
#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

void check_traffic_survives_children() {
  constexpr std::size_t size = 100'000;
  Pair pair({.receive_depth = 2, .receive_buffer_size = size});
  const MemoryRegion source = MemoryRegion::allocate(pair.client.domain(), size);
  const MemoryRegion target = region_with(pair.server.domain(), Bytes(size));
  for (std::size_t round = 0; round < 5; ++round) {
    // If a fork had left the pinned pages to the child, the adapter would miss this change.
    const Bytes bytes = pattern(size, round);
    asio::buffer_copy(source.buffer(), asio::buffer(bytes));
    Bytes fetched(size);
    const Sized read_back;
    pair.client.async_write(source.buffer(), target.remote(), Sized());
    pair.client.async_read(asio::buffer(fetched), target.remote(), read_back);
    pair.client.async_send(source.buffer(), Sized());
    CHECK(std::system("true") == 0);  // NOLINT(concurrency-mt-unsafe)
    // Unlike system(), this copies the address space.
    CHECK(Child([] { return 0; }).wait() == 0);
    REQUIRE(pair.await(read_back).error() == success);
    CHECK(fetched == bytes);
    CHECK(bytes_of(target.buffer()) == bytes);
    CHECK(bytes_of(pair.value_of(pair.receive(pair.server)).data()) == bytes);
  }
}

}  // namespace

TEST_CASE("system() and fork() during traffic corrupt nothing") {
  check_traffic_survives_children();
}

TEST_CASE("system() and fork() corrupt nothing with RDMAV_FORK_SAFE either") {
  if (in_new_process_with("RDMAV_FORK_SAFE")) check_traffic_survives_children();
}

TEST_CASE("a forked child is refused cleanly, and cannot harm its parent's connection") {
  Pair pair;
  Child child([&] {
    pair.io.notify_fork(asio::io_context::fork_child);
    Bed fresh;
    const ProtectionDomain domain = pair.client.domain();
    const Endpoint anywhere(rdma_address(), 0);
    int mistakes = 0;
    for (const error_code error : {
             thrown_by([] { return devices(); }).code,
             thrown_by([&] { return Acceptor(fresh.io, anywhere); }).code,
             thrown_by([&] { return MemoryRegion::allocate(domain, 8); }).code,
             fresh.connect(pair.client.remote_endpoint()).error(),
             pair.send(pair.client, asio::buffer("child", 5)).error(),
         }) {
      std::cerr << error.message() << '\n';
      if (error != error::forked) ++mistakes;
    }
    pair.client.close();
    pair.server.close();
    return mistakes;
  });
  const int mistakes = child.wait();
  CHECK_MESSAGE(mistakes == 0, child.output());
  pair.check_usable();
}

}  // namespace asio_rdma::test
