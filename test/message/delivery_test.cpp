// Messages arrive whole and in order, whatever their size and the receiver's pace.

#include <malloc.h>

#include <deque>

#include "support/message_sockets.hpp"

namespace asio_rdma::test {

TEST_CASE("messages of mixed sizes arrive whole and in order, in both directions at once") {
  MessageSockets sockets(either_way());
  std::vector<std::size_t> sizes{0,      1,      64,     65,      300'000, 8191, 8192,     8193,
                                 131071, 131072, 131073, 200'001, 0,       7,    4'200'000};
  if (wants_full_size()) sizes.insert(sizes.end(), {256 << 20, 3});

  std::vector<MessageSockets::Transfer> sends;
  std::vector<MessageSockets::Transfer> receives;
  for (const std::size_t size : sizes) {
    sends.push_back(sockets.start_send(sockets.client, size));
    sends.push_back(sockets.start_send(sockets.server, size));
    receives.push_back(sockets.start_receive(sockets.server, size));
  }
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    CAPTURE(sizes[index]);
    if (sizes[index] <= MessageOptions().max_allocation) {
      sockets.check_receives(sockets.client, sizes[index]);
    } else {
      sockets.check_has(sockets.start_receive(sockets.client, sizes[index]), sizes[index]);
    }
    sockets.check_has(receives[index], sizes[index]);
    CHECK(sockets.value_of(sends[2 * index]) == sizes[index]);
    CHECK(sockets.value_of(sends[2 * index + 1]) == sizes[index]);
    if (index != 0) CHECK(sends[2 * index].rank() > sends[2 * index - 2].rank());
  }
  CHECK(sockets.client.statistics().messages_sent == sizes.size());
  CHECK(sockets.client.statistics().bytes_received == sockets.server.statistics().bytes_sent);
}

TEST_CASE("the two ends may have different windows, frames and thresholds") {
  MessageSockets sockets({.window = 0, .frame_size = 0, .grant_threshold = 0},
                         {.window = 101, .frame_size = 1000, .tuning = {.max_inline_size = 0}});
  for (const std::size_t size : {0U, 1U, 64U, 65U, 257U, 5000U, 20'000U}) {
    sockets.start_send(sockets.client, size);
    sockets.start_send(sockets.server, size);
    sockets.check_receives(sockets.server, size);
    sockets.check_receives(sockets.client, size);
  }
}

TEST_CASE("a message is gathered from buffers and scattered into others") {
  MessageSockets sockets(either_way());
  for (const std::size_t size : {100U, 20'000U, 400'000U}) {
    const Bytes bytes = pattern(size);
    Bytes back(size + 1);
    const asio::const_buffer source = asio::buffer(bytes);
    const asio::mutable_buffer target = asio::buffer(back);
    const Sized sent;
    const Sized received;
    sockets.client.async_send(std::array<asio::const_buffer, 4>{asio::buffer(source, 16),
                                                                {},
                                                                asio::buffer(source + 16, size / 2),
                                                                source + 16 + size / 2},
                              sent);
    sockets.server.async_receive(
        std::array<asio::mutable_buffer, 3>{
            asio::buffer(target, size - 9), {}, target + (size - 9)},
        received);
    CHECK(sockets.value_of(received) == size);
    CHECK(sockets.value_of(sent) == size);
    CHECK((bytes_of(asio::buffer(back, size)) == bytes));
    CHECK(back.back() == 0);
  }
}

TEST_CASE("a receive that is too small leaves the message, as does asking for its size") {
  MessageOptions options = either_way();
  options.max_allocation = 99;
  MessageSockets sockets(options);
  for (const std::size_t size : {100U, 300'000U}) {
    sockets.start_send(sockets.client, size);
    const Sized refused = sockets.await(sockets.start_receive(sockets.server, size - 1));
    CHECK(refused.error() == asio::error::message_size);
    CHECK(refused.result() == 0);
    CHECK(sockets.error_of_receive(sockets.server) == asio::error::message_size);
    CHECK(sockets.value_of(sockets.start_next_size(sockets.server)) == size);
    sockets.check_has(sockets.start_receive(sockets.server, size), size);
  }
}

TEST_CASE_FIXTURE(MessageSockets, "skip drops the message whose size was told, and only that") {
  CHECK(thrown_by([&] { server.skip(); }).code == std::errc::no_message);
  for (const std::size_t size : {0U, 20'000U, 300'000U}) {
    const Sized sent = start_send(client, size);
    start_send(client, 9);
    CHECK(value_of(start_next_size(server)) == size);
    server.skip();
    error_code again;
    server.skip(again);
    CHECK(again == std::errc::no_message);
    check_receives(server, 9);
    CHECK(value_of(sent) == size);
  }
}

TEST_CASE("a send above the peer's largest message fails here, and the socket lives") {
  MessageSockets sockets({}, {.max_message_size = 1000});
  CHECK(sockets.await(sockets.start_send(sockets.client, 1001)).error() ==
        asio::error::message_size);
  sockets.start_send(sockets.client, 1000);
  sockets.check_receives(sockets.server, 1000);
  sockets.start_send(sockets.server, 1001);
  sockets.check_receives(sockets.client, 1001);
}

TEST_CASE("many sends begun at once lose nothing to a receiver that sleeps, and then keeps all") {
  const auto count = static_cast<std::uint32_t>(wants_full_size() ? 100'000 : repetitions(10'000));
  MessageSockets sockets;
  std::vector<std::uint32_t> numbers(count);
  std::uint32_t sent = 0;
  for (std::uint32_t index = 0; index < count; ++index) {
    numbers[index] = index;
    sockets.client.async_send(asio::buffer(&numbers[index], 4), [&, index](error_code error, auto) {
      if (!error && index == sent) ++sent;
    });
  }

  // The server takes nothing, though its context runs and polls for it.
  const std::size_t heap_before = mallinfo2().uordblks;
  sockets.value_of(sockets.start_next_size(sockets.server));
  sockets.run_for(200ms);
  CHECK(mallinfo2().uordblks < heap_before + (64 << 10));
  CHECK(sockets.server.statistics().unread_messages <= MessageOptions().window);

  std::deque<Message> kept;
  std::function<void(error_code, Message)> keep = [&](error_code error, Message message) {
    REQUIRE(error == success);
    kept.push_back(std::move(message));
    if (kept.size() < count) sockets.server.async_receive_message(keep);
  };
  sockets.server.async_receive_message(keep);
  sockets.run_until([&] { return kept.size() == count && sent == count; });
  CHECK(sockets.server.statistics().held_messages <= MessageOptions().window / 4);
  std::uint32_t in_order = 0;
  for (const Message& message : kept) {
    if (std::memcmp(message.data().data(), &in_order, 4) == 0) ++in_order;
  }
  CHECK(in_order == count);

  sockets.start_send(sockets.client, 131071);
  sockets.check_receives(sockets.server, 131071);
}

TEST_CASE("a message outlives its socket and its context") {
  std::vector<Message> kept;
  {
    MessageSockets sockets;
    for (const std::size_t size : {10U, 20'000U}) {
      sockets.start_send(sockets.client, size);
      kept.push_back(sockets.value_of(sockets.start_receive(sockets.server)));
    }
  }
  CHECK(bytes_of(kept[0].data()) == pattern(10, 10));
  CHECK((bytes_of(kept[1].data()) == pattern(20'000, 20'000)));
}

TEST_CASE_FIXTURE(MessageSockets,
                  "listening by steps, and connecting to a sequence, are a stream's") {
  MessageAcceptor acceptor(io);
  acceptor.open();
  acceptor.bind({rdma_address(), 0});
  acceptor.listen();
  server.close();
  Endpoint remote;
  const Outcome<> accepted;
  acceptor.async_accept(server, remote, accepted);
  const Outcome<Endpoint> reached;
  client.async_connect(std::array{Endpoint(rdma_address(), 9), acceptor.local_endpoint()}, reached);
  CHECK(value_of(reached) == acceptor.local_endpoint());
  CHECK(await(accepted).error() == success);
  CHECK(remote == client.local_endpoint());
  check_usable();
}

TEST_CASE_FIXTURE(MessageSockets, "operations begun during a connect wait for it") {
  MessageAcceptor acceptor(io, {rdma_address(), 0});
  MessageSocket socket(io);
  CHECK(await(start_send(socket, 1)).error() != success);
  MessageSocket served;
  const Outcome<> accepted;
  acceptor.async_accept(served, accepted);
  socket.async_connect(acceptor.local_endpoint(), Outcome<>());
  start_send(socket, 300'000);
  const Transfer received = start_receive(socket, 10);
  REQUIRE(await(accepted).error() == success);
  CHECK(served.local_endpoint().port() == acceptor.local_endpoint().port());
  start_send(served, 10);
  check_has(received, 10);
  check_receives(served, 300'000);
  CHECK(served.remote_endpoint() == socket.local_endpoint());
}

}  // namespace asio_rdma::test
