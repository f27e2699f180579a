#include <thread>

#include "support/bed.hpp"

namespace asio_rdma::test {

TEST_CASE("messages of every size arrive whole, from ordinary and from registered memory") {
  Pair pair({.receive_depth = 2, .receive_buffer_size = 1 << 20});
  for (const std::size_t size : {0U, 1U, 63U, 64U, 65U, 4096U, 131072U, 131073U, 1U << 20}) {
    CAPTURE(size);
    const Bytes bytes = pattern(size, size);
    const std::uint64_t copied = pair.client.statistics().bytes_copied;
    CHECK(pair.value_of(pair.send(pair.client, asio::buffer(bytes))) == size);
    CHECK(bytes_of(pair.value_of(pair.receive(pair.server)).data()) == bytes);
    CHECK(pair.client.statistics().bytes_copied == copied + size);

    const MemoryRegion region = region_with(pair.client.domain(), bytes, Access::local);
    CHECK(pair.value_of(pair.send(pair.client, region.buffer())) == size);
    CHECK(bytes_of(pair.value_of(pair.receive(pair.server)).data()) == bytes);
    CHECK(pair.client.statistics().bytes_copied == copied + size);
  }
  CHECK(pair.client.statistics().messages_sent == 18);
  CHECK(pair.server.statistics().bytes_received == pair.client.statistics().bytes_sent);
}

TEST_CASE("sending a message on copies nothing") {
  Pair pair({.require_registered = true});
  const MemoryRegion region = region_with(pair.client.domain(), pattern(1000));
  REQUIRE(pair.send(pair.client, region.buffer()).error() == success);
  const Message message = pair.value_of(pair.receive(pair.server));
  CHECK(pair.send(pair.server, message.data()).error() == success);
  CHECK(bytes_of(pair.value_of(pair.receive(pair.client)).data()) == pattern(1000));
  CHECK(pair.server.statistics().bytes_copied == 0);
}

TEST_CASE("a sequence is sent as one message, and only its unregistered parts are copied") {
  Pair pair;
  const Bytes header = pattern(10, 1);
  const MemoryRegion body = region_with(pair.client.domain(), pattern(2000, 2));
  const std::vector<asio::const_buffer> parts{
      asio::buffer(header, 4), {}, asio::buffer(header) + 4, body.buffer(), asio::buffer(header)};
  const Sized sent;
  pair.client.async_send(parts, sent);
  CHECK(pair.value_of(sent) == 2020);
  CHECK(pair.client.statistics().bytes_copied == 20);

  Bytes front(7);
  Bytes back(3000);
  const Sized received;
  pair.server.async_receive(
      std::vector<asio::mutable_buffer>{asio::buffer(front), {}, asio::buffer(back)}, received);
  REQUIRE(pair.value_of(received) == 2020);
  front.insert(front.end(), back.begin(), back.begin() + 2013);
  Bytes expected(2020);
  asio::buffer_copy(asio::buffer(expected), parts);
  CHECK(front == expected);
}

TEST_CASE("a buffer that is too small gives message_size, and the message stays") {
  Pair pair;
  REQUIRE(pair.send(pair.client, asio::buffer(pattern(100))).error() == success);
  Bytes bytes(99);
  const Sized small;
  pair.server.async_receive(asio::buffer(bytes), small);
  CHECK(pair.await(small).error() == asio::error::message_size);
  CHECK_CONTAINS(pair.server.diagnostic(), "has 100 bytes and the buffers 99");
  CHECK(bytes_of(pair.value_of(pair.receive(pair.server)).data()) == pattern(100));
}

TEST_CASE("try_receive_message never waits, and needs no running context") {
  Pair pair;
  CHECK_FALSE(pair.server.try_receive_message().has_value());
  pair.client.async_send(asio::buffer("now", 3), Sized());
  std::optional<Message> message;
  wait_for([&] { return (message = pair.server.try_receive_message()).has_value(); });
  CHECK(text_of(message->data()) == "now");
  CHECK_FALSE(message->immediate().has_value());
  CHECK_FALSE(message->written_size().has_value());
  CHECK(pair.server.statistics().held_messages == 1);
  message.reset();
  CHECK(pair.server.statistics().held_messages == 0);
}

TEST_CASE("immediate data arrives in host order, with a send and with a write") {
  if (device_lacks("immediate data", rdma_device().limits().immediate_data)) return;
  Pair pair;
  REQUIRE(pair.send(pair.client, asio::buffer("a", 1), {.immediate = 0x01020304}).error() ==
          success);
  Message message = pair.value_of(pair.receive(pair.server));
  CHECK(message.immediate() == 0x01020304);
  CHECK_FALSE(message.written_size().has_value());

  // More than fits the staging ring: the peer must still learn the whole size.
  const Bytes bytes = pattern(300'000);
  const MemoryRegion target = region_with(pair.server.domain(), Bytes(bytes.size()));
  REQUIRE(pair.write(pair.client, asio::buffer(bytes), target.remote(), {.immediate = 0}).error() ==
          success);
  message = pair.value_of(pair.receive(pair.server));
  CHECK(message.immediate() == 0);
  CHECK(message.written_size() == bytes.size());
  CHECK(message.data().size() == 0);
  CHECK(bytes_of(target.buffer()) == bytes);

  REQUIRE(pair.write(pair.client, {}, {}, {.immediate = 7}).error() == success);
  CHECK(pair.value_of(pair.receive(pair.server)).written_size() == 0);
}

TEST_CASE("a message outlives its connection and context, and can be destroyed on any thread") {
  const std::string before = settled_resources();
  Message kept;
  {
    Pair pair({.receive_depth = 2});
    for (int round = 0; round < 5; ++round) {
      REQUIRE(pair.send(pair.client, asio::buffer("kept", 4)).error() == success);
      std::thread([gone = std::exchange(kept, pair.value_of(pair.receive(pair.server)))]() mutable {
        gone = {};
      }).join();
    }
  }
  CHECK(text_of(kept.data()) == "kept");
  std::thread([&] { kept = {}; }).join();
  CHECK(settled_resources() == before);
}

TEST_CASE("a send larger than the peer's buffers names receive_buffer_size at both ends") {
  Pair pair({}, {.receive_buffer_size = 100});
  const Outcome<Message> received;
  const Outcome<> ended;
  pair.server.async_receive_message(received);
  pair.client.async_wait_disconnect(ended);
  const Sized sent = pair.send(pair.client, asio::buffer(pattern(101)));
  CHECK(pair.await(received).error() == error::message_too_large);
  CHECK_CONTAINS(pair.server.diagnostic(), "receive_buffer_size of 100 bytes");
  pair.await(ended);
  if (!on_iwarp()) CHECK(sent.error() == error::message_too_large);
  CHECK_CONTAINS(pair.client.diagnostic(), "receive_buffer_size");
  CHECK_FALSE(pair.client.is_open());
}

TEST_CASE("many messages that arrived during a pause are all delivered") {
  constexpr std::size_t count = 500;
  Pair pair({.send_depth = count, .receive_depth = count, .receive_buffer_size = 8});
  std::vector<std::uint64_t> numbers(count);
  std::vector<Outcome<Message>> received(count);
  for (std::size_t number = 0; number < count; ++number) {
    pair.server.async_receive_message(received[number]);
    pair.client.async_send(asio::buffer(&(numbers[number] = number), 8), Sized());
  }
  for (std::size_t number = 0; number < count; ++number) {
    REQUIRE(bytes_of(pair.value_of(received[number]).data()) ==
            bytes_of(asio::buffer(&numbers[number], 8)));
  }
}

TEST_CASE("a message sent from the connect handler finds a receive") {
  Bed bed;
  const ConnectionOptions no_second_chance{.tuning = {.peer_rnr_retry_count = 0}};
  for (int round = 0; round < 20; ++round) {
    const bool server_first = round % 2 == 1 && !on_iwarp();
    Acceptor acceptor(bed.io, {rdma_address(), 0}, no_second_chance);
    Connector connector(bed.io, no_second_chance);
    std::array<Connection, 2> ends;
    const Sized sent;
    const auto keep = [&](bool is_server) {
      return [&, is_server](error_code error, Connection connection) {
        REQUIRE(error == success);
        Connection& end = ends[is_server == server_first ? 0 : 1] = std::move(connection);
        if (is_server == server_first) end.async_send(asio::buffer("first", 5), sent);
      };
    };
    acceptor.async_accept(keep(true));
    connector.async_connect(acceptor.local_endpoint(), keep(false));
    bed.run_until([&] { return sent.done() && ends[1].is_open(); });
    CHECK(sent.error() == success);
    CHECK(text_of(bed.value_of(bed.receive(ends[1])).data()) == "first");
  }
}

TEST_CASE("an inline size that the device refuses is lowered") {
  constexpr std::size_t wish = 1000;
  Pair pair({.tuning = {.max_inline_size = wish}});
  const std::size_t granted = pair.client.limits().max_inline_size;
  if (rdma_device().is_emulated()) CHECK(granted == (on_iwarp() ? 64 : 512));
  for (const std::size_t size : {granted / 2, granted, granted + 1, wish}) {
    REQUIRE(pair.send(pair.client, asio::buffer(pattern(size))).error() == success);
    CHECK(bytes_of(pair.value_of(pair.receive(pair.server)).data()) == pattern(size));
  }
}

TEST_CASE("receiving with a receive_depth of 0 fails at once, and says what to use") {
  Pair pair({.receive_depth = 0});
  CHECK(pair.receive(pair.server).error() == asio::error::operation_not_supported);
  CHECK_CONTAINS(pair.server.diagnostic(), "async_wait_disconnect");
  CHECK(pair.server.is_open());
}

}  // namespace asio_rdma::test
