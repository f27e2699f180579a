// A path that touches adopted memory ends these tests with a segmentation fault.

#include "support/device_memory.hpp"
#include "support/message_sockets.hpp"

namespace asio_rdma::test {
TEST_SUITE_BEGIN("rdma");

namespace {

constexpr std::size_t gpu_size = 256 << 10;
constexpr std::array<std::size_t, 4> gpu_message_sizes{1, 64, 20'000, 200'000};

}  // namespace

TEST_CASE("messages of any size go from adopted memory, whether they are written or pulled") {
  MessageSockets sockets(either_way());
  const Bytes bytes = pattern(gpu_size);
  const DeviceMemory gpu(sockets.client.domain(), bytes);
  for (const std::size_t size : gpu_message_sizes) {
    CAPTURE(size);
    const Sized sent;
    sockets.client.async_send(gpu.part(3, size), sent);
    const Message message = sockets.value_of(sockets.start_receive(sockets.server));
    CHECK((bytes_of(message.data()) == bytes_of(asio::buffer(&bytes[3], size))));
    CHECK(sockets.value_of(sent) == size);
  }
  CHECK(sockets.client.statistics().bytes_copied == 0);
}

TEST_CASE("with a grant_threshold of 0, messages of any size go from adopted memory into it") {
  MessageSockets sockets({.grant_threshold = 0});
  const Bytes bytes = pattern(gpu_size);
  const DeviceMemory source(sockets.client.domain(), bytes);
  const DeviceMemory target(sockets.server.domain(), Bytes(gpu_size));
  for (const std::size_t size : gpu_message_sizes) {
    CAPTURE(size);
    // A header in ordinary memory goes before the adopted bytes, at both ends.
    const std::uint32_t header = 7;
    std::uint32_t found = 0;
    const Sized sent;
    const Sized received;
    sockets.client.async_send(
        std::array<asio::const_buffer, 2>{asio::buffer(&header, 4), source.part(size % 7, size)},
        sent);
    sockets.server.async_receive(
        std::array<asio::mutable_buffer, 2>{asio::buffer(&found, 4), target.part(0, gpu_size)},
        received);
    CHECK(sockets.value_of(received) == 4 + size);
    CHECK(sockets.value_of(sent) == 4 + size);
    CHECK(found == header);
    CHECK((target.peek(target.part(0, size)) == bytes_of(asio::buffer(&bytes[size % 7], size))));
  }
}

TEST_CASE_FIXTURE(MessageSockets, "adopted memory that would have to be copied is refused") {
  const DeviceMemory gpu(server.domain(), Bytes(gpu_size));
  const Sized of_another_domain;
  client.async_send(gpu.part(0, 100), of_another_domain);
  CHECK(await(of_another_domain).error() == error::adopted_memory);

  start_send(client, 100);
  const Sized too_small_for_a_grant;
  server.async_receive(gpu.part(0, 100), too_small_for_a_grant);
  CHECK(await(too_small_for_a_grant).error() == error::adopted_memory);
  check_receives(server, 100);
}

TEST_SUITE_END();
}  // namespace asio_rdma::test
