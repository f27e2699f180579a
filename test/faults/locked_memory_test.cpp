// What a user without privileges meets at the locked-memory limit.

#include <list>

#include "faults/support/child.hpp"
#include "support/message_sockets.hpp"

namespace asio_rdma::test {
namespace {

void check_names(const std::string& explanation, const std::string& need,
                 const std::string& limit) {
  CHECK_CONTAINS(explanation, "needs " + need);
  CHECK_CONTAINS(explanation, "the limit is " + limit);
  CHECK_CONTAINS(explanation, "ulimit -l");
}

void check_every_use_is_explained(const std::string& limit) {
  const Thrown thrown =
      thrown_by([] { return MemoryRegion::allocate(rdma_device().default_domain(), 1 << 20); });
  CHECK(thrown.code == error::locked_memory_limit);
  check_names(thrown.what, "1024 KiB", limit);

  Bed bed;
  const Acceptor acceptor(bed.io, {rdma_address(), 0});
  const Outcome<Connection> connected = bed.connect(acceptor.local_endpoint());
  CHECK(connected.error() == error::locked_memory_limit);
  check_names(connected.result().diagnostic(), "256 KiB", limit);

  // A connection without receive buffers pins nothing until it has bytes to copy.
  Pair pair({.receive_depth = 0});
  CHECK(pair.send(pair.client, asio::buffer(pattern(1 << 20))).error() ==
        error::locked_memory_limit);
  check_names(pair.client.diagnostic(), "1024 KiB", limit);
  CHECK(pair.write(pair.client, {}, {}).error() == success);
}

/// Gives the bytes that the two ends copied. Both ends share the limit.
std::uint64_t exchange_mixed_messages(const MessageOptions& options, std::size_t largest) {
  MessageSockets sockets(options);
  const std::array<std::size_t, 4> sizes{0, largest, 100, 300'000};
  std::vector<MessageSockets::Transfer> receives;
  for (const std::size_t size : sizes) {
    for (MessageSocket* const socket : {&sockets.client, &sockets.server}) {
      sockets.start_send(*socket, size);
      receives.push_back(sockets.start_receive(*socket, size));
    }
  }
  for (std::size_t index = 0; index < receives.size(); ++index) {
    sockets.check_has(receives[index], sizes[index / 2]);
  }
  return sockets.client.statistics().bytes_copied + sockets.server.statistics().bytes_copied;
}

}  // namespace

TEST_CASE(
    "messages larger than a locked-memory limit of 8 MiB arrive, in both directions at once") {
  if (!as_user_limited_to(8 << 10)) return;
  const std::size_t largest = wants_full_size() ? 256 << 20 : 9 << 20;
  exchange_mixed_messages(with_grants, largest);
  if (wants_full_size()) exchange_mixed_messages(without_grants, largest);
}

TEST_CASE("where the locked-memory limit leaves no room for a grant, messages are copied") {
  if (!as_user_limited_to(48)) return;
  CHECK(exchange_mixed_messages(with_grants, 500'000) == 4 * 800'100);
}

TEST_CASE("a registered heap uses what the locked-memory limit leaves, and then names that limit") {
  if (!as_user_limited_to(512)) return;
  const ProtectionDomain domain = rdma_device().default_domain();
  RegisteredHeap heap(domain, 64 << 20);
  constexpr std::size_t size = 200 << 10;
  void* first = heap.allocate(size);
  void* second = heap.allocate(size);
  try {
    static_cast<void>(heap.allocate(size));
    FAIL("a third block was pinned");
  } catch (const std::bad_alloc& error) {
    check_names(error.what(), "200 KiB", "512 KiB");
  }

  Bed bed;
  Bytes bytes(size);
  const Outcome<MemoryRegion> registered;
  async_register(bed.io, domain, asio::buffer(bytes), registered);
  CHECK(bed.await(registered).error() == error::locked_memory_limit);

  heap.deallocate(first, size);
  heap.deallocate(second, size);
  CHECK(heap.allocate(2 * size) != nullptr);
  CHECK(heap.pinned_bytes() == 2 * size);
}

TEST_CASE("with a locked-memory limit of 0, errors name the limit, the need and the cure") {
  if (as_user_limited_to(0)) check_every_use_is_explained("0 KiB");
}

TEST_CASE("with a locked-memory limit of 64 KiB, errors name the limit, the need and the cure") {
  if (as_user_limited_to(64)) check_every_use_is_explained("64 KiB");
}

TEST_CASE("an acceptor that meets the locked-memory limit rejects one client, and lives") {
  if (!as_user_limited_to(64)) return;
  Bed bed;
  Acceptor acceptor(bed.io, {rdma_address(), 0}, {.receive_depth = 10});
  const auto try_client = [&] {
    const Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    const auto connected = bed.connect(acceptor.local_endpoint(), {.receive_depth = 1});
    return std::pair(connected, bed.await(accepted));
  };

  const auto first = try_client();
  const auto second = try_client();
  CHECK(second.first.error() == error::rejected);
  CHECK(second.second.error() == error::locked_memory_limit);
  check_names(second.second.result().diagnostic(), "40 KiB", "64 KiB");
  bed.check_usable(first.first.result(), first.second.result());

  first.second.result() = {};
  const auto third = try_client();
  bed.check_usable(third.first.result(), third.second.result());
}

TEST_CASE("sixteen default connections fit under 8 MiB, even while all of them copy") {
  if (!as_user_limited_to(8 << 10)) return;
  Bed bed;
  // Their peers would be on other machines.
  Acceptor acceptor(bed.io, {rdma_address(), 0}, {.receive_depth = 0});
  const Bytes bytes = pattern(512 << 10);
  const MemoryRegion target = region_with(rdma_device().default_domain(), Bytes(bytes.size()));
  std::list<Connection> connections;
  const std::array<Outcome<Connection>, 16> peers;
  for (const Outcome<Connection>& peer : peers) {
    acceptor.async_accept(peer);
    connections.push_back(bed.value_of(bed.connect(acceptor.local_endpoint())));
  }
  std::list<Sized> writes;
  for (Connection& connection : connections) {
    connection.async_write(asio::buffer(bytes), target.remote(), writes.emplace_back());
  }
  for (const Sized& each : writes) CHECK(bed.await(each).error() == success);
}

}  // namespace asio_rdma::test
